#include "cli/tui/browser.h"

#include "lib/base/text.h"
#include "lib/query/files.h"
#include "lib/query/latency.h"

namespace iolens {
namespace {

using Tone = Line::Tone;

constexpr size_t kHeaderLines = 3;
constexpr size_t kSideStep = 20;
constexpr Duration kLeastChart = absl::Minutes(2);
constexpr Duration kWindows[] = {absl::Seconds(5), absl::Minutes(1), absl::Minutes(5),
                                 absl::Hours(1), absl::Hours(24)};

constexpr const char* kHelp = R"(Tab, 1 to 9     Another tab
Up, Down, j, k  Move; also PgUp, PgDn, Home and End
Left, Right     Scroll sideways
Enter, +, -     Open or close a line
e, c            Open or close all under a row; E and C for every row
/               Show the rows that hold a text
p, d            Zoom into the line's process, or device
Esc, u          Clear the search, or else zoom out
s               Self and callers, or Children and callees
f               Percentages of the whole, or of the parent
L               Rows by layer, or by symbol
Space           Pause, or go on live
[, ]            Step back and forward through the history
w               A longer window: 5 s, 1 min, 5 min, 1 h, 1 day
?               This help
q               Quit)";

}  // namespace

Browser Browser::of_daemons(const ReportSpec& spec, bool keys_given, std::optional<Span> fixed) {
    Browser browser;
    browser.spec_ = spec;
    browser.keys_given_ = keys_given;
    browser.fixed_ = fixed;
    if (fixed) browser.window_ = fixed->length();
    browser.add_tabs({{"Threads", Kind::kThreads, "wall"_table},
                      {"CPU", Kind::kTree, "cpu"_table},
                      {"I/O", Kind::kLatency, "block"_table},
                      {"Off-CPU", Kind::kTree, "offcpu"_table},
                      {"Locks", Kind::kLocks, "lock"_table},
                      {"Alerts", Kind::kAlerts},
                      {"Files", Kind::kFiles}});
    return browser;
}

Browser Browser::of_file(const ReportSpec& spec, bool keys_given, const std::string& name,
                         const Profile& profile) {
    Browser browser;
    browser.spec_ = spec;
    browser.keys_given_ = keys_given;
    browser.file_ = name;
    std::vector<Tab> tabs;
    for (const Table& table : profile.tables) {
        const bool ours = table.labels.contains("host"_label);
        if (ours && table.name == "wall"_table)
            tabs.push_back({"Threads", Kind::kThreads, table.name});
        else if (ours && table.name == "block"_table)
            tabs.push_back({"I/O", Kind::kLatency, table.name});
        else if (ours && table.name == "lock"_table)
            tabs.push_back({"Locks", Kind::kLocks, table.name});
        else if (!ours || (!table.samples.empty() && table.name == table.event) || tabs.empty())
            tabs.push_back({table.name, Kind::kTree, table.name});
    }
    if (make_file_view(profile, {}).ok()) tabs.push_back({"Files", Kind::kFiles});
    browser.add_tabs(tabs);
    return browser;
}

/// An event that was asked for by name gets a tree, and is shown first.
void Browser::add_tabs(const std::vector<Tab>& tabs) {
    tabs_ = tabs;
    if (spec_.event.empty()) return;
    tab_ = std::ranges::find_if(tabs_,
                                [&](const Tab& tab) {
                                    return tab.kind == Kind::kTree && tab.event == spec_.event;
                                }) -
           tabs_.begin();
    if (tab_ == tabs_.size()) tabs_.push_back({spec_.event, Kind::kTree, spec_.event});
}

/// A condition applies to the tabs that have its label.
ReportSpec Browser::spec_for(const Tab& tab) const {
    ReportSpec spec = spec_;
    spec.event = tab.event;
    spec.where.insert(spec.where.end(), zoom_.begin(), zoom_.end());
    const Profile& profile = *snapshot_.value_or(Snapshot{}).profile;
    if (const Table* table = profile.find(tab.event)) {
        spec.where = conditions_on(*table, spec.where);
        if (!check_keys({.keys = spec.keys}, {*table}).ok()) spec.keys = ReportSpec().keys;
    }
    if (!keys_given_ || tab.event != spec_.event) {
        // Every sleep ends in the same functions, so they make poor rows.
        if (const Table* table = profile.find(tab.event);
            table && table->name == "offcpu"_table && spec.keys == ReportSpec().keys)
            spec.keys = {"comm"_label,
                         table->labels.contains("wait"_label) ? "wait"_label : "syscall"_label};
        spec.keys = keys_with_values(profile, tab.event, spec.keys);
        if (is_narrow() && spec.has_key("symbol"_label)) std::erase(spec.keys, "dso"_label);
    }
    return spec;
}

Request Browser::request() const {
    const Tab& tab = tabs_[tab_];
    Request request{.range = {-absl::ToInt64Nanoseconds(window_)},
                    .alerts = tab.kind == Kind::kAlerts,
                    .baselines = tab.kind == Kind::kLocks};
    request.selection =
        tab.kind == Kind::kLocks     ? lock_selection()
        : tab.kind == Kind::kLatency ? Selection{latency_events()}
        : tab.kind == Kind::kFiles   ? Selection{file_events()}
        : tab.kind == Kind::kTree || tab.kind == Kind::kThreads
            ? Selection{{tab.event}}
            : Selection{.events = {"block"_table, "lock"_table}, .keys = {"host"_label}};
    // Just inside its edges, so as to take in no interval next to it.
    const Duration margin = std::min(absl::Milliseconds(50), window_ / 4);
    if (fixed_)
        request.range = {absl::ToUnixNanos(fixed_->start + margin),
                         absl::ToUnixNanos(fixed_->end - margin)};
    if (tab.kind == Kind::kThreads) {
        request.chart = request.range;
        request.chart->since -=
            absl::ToInt64Nanoseconds(std::max(kLeastChart - window_, Duration()));
    }
    return request;
}

void Browser::receive(StatusOr<Snapshot> snapshot) {
    problem_ = snapshot.ok() ? snapshot->note : message(snapshot.status());
    if (!snapshot.ok()) {
        if (!answered_) view_ = text_view("");
        return lay_out();
    }
    snapshot_ = *std::move(snapshot);
    answered_ = true;
    rebuild();
}

void Browser::rebuild() {
    if (!snapshot_ || !answered_) return;
    const Tab& tab = tabs_[tab_];
    const Profile& profile = *snapshot_->profile;
    switch (tab.kind) {
        case Kind::kThreads:
            view_ = threads_view(*snapshot_, spec_for(tab));
            break;
        case Kind::kTree:
            view_ = tree_view(profile, spec_for(tab));
            break;
        case Kind::kLatency:
            view_ = latency_view(profile, spec_for(tab));
            break;
        case Kind::kLocks:
            view_ = locks_view(*snapshot_, spec_for(tab));
            break;
        case Kind::kFiles:
            view_ = files_view(*snapshot_, spec_for(tab));
            break;
        case Kind::kAlerts:
            view_ = alerts_view(snapshot_->alerts, width_);
            break;
    }
    lay_out();
}

/// The cursor stays on its line as rows change places, unless it is at the top.
void Browser::lay_out() {
    const std::string id =
        cursor_ < lines_.size() && (cursor_ > 0 || tabs_[tab_].folds.is_open(lines_[0].id))
            ? lines_[cursor_].id
            : "";
    lines_ = view_.lines(tabs_[tab_].folds, search_);
    if (const auto same = std::ranges::find(lines_, id, &Line::id);
        !id.empty() && same != lines_.end())
        cursor_ = same - lines_.begin();
    cursor_ = std::min(cursor_, std::max<size_t>(lines_.size(), 1) - 1);
}

void Browser::ask_anew() {
    ++question_;
    answered_ = false;
    view_ = text_view("Loading...");
    lines_ = view_.lines({}, "");
    cursor_ = top_ = column_ = 0;
}

void Browser::show_tab(size_t tab) {
    if (tab >= tabs_.size() || tab == tab_) return;
    tab_ = tab;
    search_.clear();
    ask_anew();
}

void Browser::edit_search(int key) {
    if (key == kEscape) search_.clear();
    if (key == kEnter || key == kEscape) searching_ = false;
    if (key == kBackspace && !search_.empty()) search_.pop_back();
    if (key >= ' ' && key < 256) search_ += static_cast<char>(key);
    cursor_ = 0;
    lay_out();
}

bool Browser::move_cursor(int key) {
    const size_t last = std::max<size_t>(lines_.size(), 1) - 1;
    switch (key) {
        case kUp:
        case 'k':
            cursor_ -= cursor_ > 0;
            break;
        case kDown:
        case 'j':
            cursor_ += cursor_ < last;
            break;
        case kPageUp:
            cursor_ -= std::min(cursor_, page_);
            break;
        case kPageDown:
            cursor_ = std::min(cursor_ + page_, last);
            break;
        case kHome:
            cursor_ = 0;
            break;
        case kEnd:
            cursor_ = last;
            break;
        case kLeft:
            column_ -= std::min(column_, kSideStep);
            break;
        case kRight:
            column_ += kSideStep;
            break;
        default:
            return false;
    }
    return true;
}

bool Browser::fold(int key) {
    if (lines_.empty()) return false;
    Folds& folds = tabs_[tab_].folds;
    const Line& line = lines_[cursor_];
    if (key == 'E' || key == 'C') {
        folds.set_whole("", key == 'E');
    } else if ((key == 'e' || key == 'c') && !line.root.empty()) {
        folds.set_whole(line.root, key == 'e');
        if (key == 'c') cursor_ = std::ranges::find(lines_, line.root, &Line::id) - lines_.begin();
    } else if ((key == '+' || key == '-' || key == kEnter) && line.opens) {
        folds.set(line.id, key != '-' && !folds.is_open(line.id));
    } else {
        return false;
    }
    lay_out();
    return true;
}

bool Browser::travel(int key) {
    if (key != ' ' && key != '[' && key != ']' && key != 'w') return false;
    if (!file_.empty()) {
        hint_ = "A file is one profile, with no time to move through";
        return true;
    }
    // An answer is made of whole intervals, so it may be longer than what was asked for.
    const bool covered = snapshot_ && answered_ && !snapshot_->profile->coverage.spans.empty();
    const Span shown = covered ? snapshot_->profile->coverage.extent()
                               : fixed_.value_or(Span{wall_time() - window_, wall_time()});
    if (key == ' ' && !fixed_) {
        fixed_ = shown;
        return true;
    }
    if (key == 'w') {
        const auto* longer = std::ranges::upper_bound(kWindows, window_);
        window_ = longer == std::end(kWindows) ? kWindows[0] : *longer;
        if (fixed_) fixed_ = {shown.end - window_, shown.end};
    } else if (key == '[') {
        fixed_ = {shown.start - window_, shown.start};
    } else if (key == ']' && fixed_ && shown.end + window_ < wall_time()) {
        fixed_ = {shown.end, shown.end + window_};
    } else {
        fixed_.reset();
    }
    ask_anew();
    return true;
}

void Browser::zoom(const std::string& label) {
    const std::vector<Condition> zooms =
        lines_.empty() ? std::vector<Condition>() : lines_[cursor_].zooms;
    const auto found = std::ranges::find(zooms, label, &Condition::label);
    if (found == zooms.end()) {
        hint_ =
            fmt::format("This line is about no one {}", label == "comm"_label ? "process" : label);
        return;
    }
    if (std::erase(zoom_, *found) == 0) zoom_.push_back(*found);
    rebuild();
}

bool Browser::press(int key) {
    hint_.clear();
    if (std::exchange(helping_, false)) return true;
    if (searching_) {
        edit_search(key);
        return true;
    }
    if (move_cursor(key) || fold(key) || travel(key)) return true;
    if (key >= '1' && key <= '9') show_tab(key - '1');
    using Mode = CallGraphOptions::Mode;
    switch (key) {
        case 'q':
            return false;
        case '?':
        case 'h':
            helping_ = true;
            return true;
        case '/':
            searching_ = true;
            search_.clear();
            lay_out();
            return true;
        case kTab:
            show_tab((tab_ + 1) % tabs_.size());
            return true;
        case kBackTab:
            show_tab((tab_ + tabs_.size() - 1) % tabs_.size());
            return true;
        case 'p':
            zoom("comm"_label);
            return true;
        case 'd':
            zoom("device"_label);
            return true;
        case kEscape:
        case 'u':
            if (std::exchange(search_, "").empty() && !zoom_.empty()) zoom_.pop_back();
            break;
        case 's':
            spec_.children = !spec_.children;
            break;
        case 'f':
            spec_.call_graph.mode =
                spec_.call_graph.mode == Mode::kFractal ? Mode::kGraph : Mode::kFractal;
            break;
        case 'L':
            spec_.keys = spec_.has_key("layer"_label) ? ReportSpec().keys
                                                      : std::vector<std::string>{"layer"_label};
            break;
        default:
            return true;
    }
    rebuild();
    return true;
}

std::string Browser::status_line() const {
    std::string text = !file_.empty() ? file_ : fixed_ ? "PAUSED" : "LIVE";
    if (snapshot_ && answered_ && !snapshot_->profile->coverage.spans.empty()) {
        const Coverage& coverage = snapshot_->profile->coverage;
        text += fmt::format("  {}  {} for {}{}", fmt::join(coverage.host_names(), ","),
                            format_time_and_zone(coverage.extent().start),
                            format_duration(coverage.extent().length()),
                            coverage.gaps().empty() ? "" : ", with gaps");
    } else if (fixed_) {
        text += "  " + format_time_and_zone(fixed_->start);
    }
    if (snapshot_ && answered_)
        for (const Condition& condition : spec_for(tabs_[tab_]).where)
            text += fmt::format("  {}={}", condition.label, condition.value);
    return printable(text);
}

Browser::Screen Browser::draw(size_t width, size_t height) {
    if (std::exchange(width_, width) != width) rebuild();
    std::string tabs;
    for (size_t i = 0; i < tabs_.size(); ++i)
        tabs += i == tab_ ? fmt::format("[{} {}] ", i + 1, tabs_[i].title)
                          : fmt::format(" {} {}  ", i + 1, tabs_[i].title);
    if (tabs.size() > width + 2)
        tabs = fmt::format("[{} {}] of {}", tab_ + 1, tabs_[tab_].title, tabs_.size());
    Screen screen{.lines = {{printable(tabs), Tone::kTitle}},
                  .first_scrolled = kHeaderLines - 1,
                  .column = column_};
    if (helping_) {
        std::ranges::move(text_view(kHelp).lines({}, ""), std::back_inserter(screen.lines));
        screen.column = 0;
    } else {
        screen.lines.push_back(problem_.empty() ? Line{status_line()}
                                                : Line{printable("! " + problem_), Tone::kHot});
        screen.lines.push_back({view_.titles, view_.titles.empty() ? Tone::kPlain : Tone::kTitle});
        page_ = std::max(height, kHeaderLines + 2) - kHeaderLines - 1;
        top_ = std::clamp(top_, cursor_ + 1 - std::min(cursor_ + 1, page_), cursor_);
        std::ranges::copy(lines_ | std::views::drop(top_) | std::views::take(page_),
                          std::back_inserter(screen.lines));
        screen.cursor = kHeaderLines + cursor_ - top_;
    }
    screen.lines.resize(std::max<size_t>(height, 1) - 1);
    const std::string keys =
        helping_ ? "Any key closes this"
        : is_narrow()
            ? "? help  q quit  Enter open  Right more columns  / search  p,d zoom  [ ] history"
            : "? help  q quit  Enter open  / search  p,d zoom  Space pause  [ ] history";
    screen.lines.push_back({searching_ || !search_.empty() ? printable("/" + search_)
                            : hint_.empty()                ? keys
                                                           : hint_,
                            Tone::kDim});
    return screen;
}

}  // namespace iolens
