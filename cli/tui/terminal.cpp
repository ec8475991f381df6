#include "cli/tui/terminal.h"

#include <poll.h>

#include <clocale>
#include <cwchar>
#include <future>

#include <absl/cleanup/cleanup.h>

#include "lib/base/owned.h"
#include "lib/base/worker.h"

#define NCURSES_NOMACROS
#include <ncursesw/curses.h>

namespace iolens {
namespace {

constexpr Duration kRefresh = absl::Seconds(1);
constexpr Duration kOverdue = absl::Seconds(3);

int translate(int key) {
    static const std::map<int, int> keys = {
        {KEY_UP, Browser::kUp},        {KEY_DOWN, Browser::kDown},
        {KEY_LEFT, Browser::kLeft},    {KEY_RIGHT, Browser::kRight},
        {KEY_PPAGE, Browser::kPageUp}, {KEY_NPAGE, Browser::kPageDown},
        {KEY_HOME, Browser::kHome},    {KEY_END, Browser::kEnd},
        {KEY_BTAB, Browser::kBackTab}, {KEY_BACKSPACE, Browser::kBackspace},
        {127, Browser::kBackspace},    {KEY_ENTER, Browser::kEnter}};
    const auto known = keys.find(key);
    return known == keys.end() ? key : known->second;
}

/// Exactly `width` columns of a text, from column `first`.
std::wstring clip(std::string_view text, size_t first, size_t width) {
    std::wstring clipped;
    size_t column = 0;
    size_t used = 0;
    while (!text.empty()) {
        std::mbstate_t state{};
        wchar_t character = 0;
        const size_t bytes = std::mbrtowc(&character, text.data(), text.size(), &state);
        const bool valid = bytes - 1 < text.size() && wcwidth(character) >= 0;
        const size_t columns = valid ? wcwidth(character) : 1;
        text.remove_prefix(valid ? bytes : 1);
        if (std::exchange(column, column + columns) < first) continue;
        if (used + columns > width) break;
        used += columns;
        clipped += valid ? character : L'?';
    }
    return clipped.append(width - used, L' ');
}

void start_colours() {
    const char* no_colour = std::getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors()) return;
    start_color();
    use_default_colors();
    init_pair(static_cast<short>(Line::Tone::kWarm), COLOR_GREEN, -1);
    init_pair(static_cast<short>(Line::Tone::kHot), COLOR_RED, -1);
    init_pair(static_cast<short>(Line::Tone::kTitle), COLOR_CYAN, -1);
}

void paint(const Browser::Screen& screen) {
    for (size_t y = 0; y < screen.lines.size(); ++y) {
        const Line& line = screen.lines[y];
        const attr_t style = y == screen.cursor                ? A_REVERSE
                             : line.tone == Line::Tone::kTitle ? A_BOLD
                             : line.tone == Line::Tone::kDim   ? A_DIM
                                                               : A_NORMAL;
        attr_set(
            style,
            static_cast<short>(COLORS > 0 && line.tone != Line::Tone::kDim && y != screen.cursor
                                   ? line.tone
                                   : Line::Tone::kPlain),
            nullptr);
        const bool scrolls = y >= screen.first_scrolled && y + 1 < screen.lines.size();
        mvaddwstr(static_cast<int>(y), 0,
                  clip(line.text, scrolls ? screen.column : 0, COLS).c_str());
    }
    refresh();
}

/// Asks one question at a time, so that the screen never waits for a daemon.
class Asker {
  public:
    explicit Asker(Fetch fetch) : fetch_(std::move(fetch)) {}

    /// True if the browser was told anything.
    bool serve(Browser& browser) {
        const Duration waited = monotonic_time() - asked_at_;
        if (answer_.valid() &&
            answer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
            StatusOr<Snapshot> snapshot = answer_.get();
            if (question_ == browser.question() && (!repeated_ || browser.refreshes()))
                browser.receive(std::move(snapshot));
            return true;
        }
        if (answer_.valid()) {
            if (waited < kOverdue || std::exchange(overdue_, true)) return false;
            browser.receive(error(Code::kUnavailable, "waiting for the daemon's answer"));
            return true;
        }
        repeated_ = question_ == browser.question();
        if (repeated_ && !(browser.refreshes() && waited >= kRefresh)) return false;
        const auto task = std::make_shared<std::packaged_task<StatusOr<Snapshot>()>>(
            std::bind_front(fetch_, browser.request()));
        answer_ = task->get_future();
        question_ = browser.question();
        asked_at_ = monotonic_time();
        overdue_ = false;
        worker_.post([task] { (*task)(); });
        return false;
    }

  private:
    Fetch fetch_;
    std::future<StatusOr<Snapshot>> answer_;
    uint64_t question_ = 0;
    Duration asked_at_;
    bool repeated_ = false;
    bool overdue_ = false;
    Worker worker_{2};
};

}  // namespace

Status run_terminal(Browser browser, const Fetch& fetch) {
    // Not standard input, which may have been the profile.
    const Owned<FILE, fclose> keyboard(fopen("/dev/tty", "re"));
    if (!keyboard) return errno_error("cannot open the terminal");
    std::setlocale(LC_CTYPE, "C.UTF-8");
    Asker asker(fetch);
    if (!newterm(nullptr, stdout, keyboard.get()))
        return error(Code::kFailedPrecondition,
                     "this terminal is unknown: set TERM, for example to xterm");
    const absl::Cleanup restore = [] { endwin(); };
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(25);
    wtimeout(stdscr, 50);
    start_colours();

    for (bool changed = true;;) {
        if (asker.serve(browser) || changed) paint(browser.draw(COLS, LINES));
        const int key = getch();
        changed = key != ERR;
        if (changed && key != KEY_RESIZE && !browser.press(translate(key))) return {};
        if (pollfd line{fileno(keyboard.get())}; poll(&line, 1, 0) > 0)
            return error(Code::kUnavailable, "the terminal has gone");
    }
}

}  // namespace iolens
