#pragma once

#include "cli/tui/views.h"
#include "lib/base/moment.h"

namespace iolens {

struct Request {
    Selection selection;
    TimeRange range;
    bool alerts = false;
    bool baselines = false;
    std::optional<TimeRange> chart;  // of wall, in steps
};

/// The state of `top` and `report --tui`: keys and profiles go in, and lines come out.
class Browser {
  public:
    // Any other key is its character.
    enum Key {
        kEnter = '\n',
        kTab = '\t',
        kEscape = 27,
        kUp = 1000,
        kDown,
        kLeft,
        kRight,
        kPageUp,
        kPageDown,
        kHome,
        kEnd,
        kBackTab,
        kBackspace
    };

    struct Screen {
        std::vector<Line> lines;
        std::optional<size_t> cursor;
        size_t first_scrolled = 0;  // lines from here to the last but one start at `column`
        size_t column = 0;
    };

    /// Live, unless there is a `fixed` time.
    static Browser of_daemons(const ReportSpec& spec, bool keys_given, std::optional<Span> fixed);
    static Browser of_file(const ReportSpec& spec, bool keys_given, const std::string& name,
                           const Profile& profile);

    /// False once the user quits.
    bool press(int key);

    /// Changes when an answer to an earlier request would be of no use.
    uint64_t question() const { return question_; }
    /// Whether to ask again each second.
    bool refreshes() const { return (file_.empty() && !fixed_) || !problem_.empty(); }
    Request request() const;
    void receive(StatusOr<Snapshot> snapshot);

    Screen draw(size_t width, size_t height);

  private:
    static constexpr size_t kRoomForEveryColumn = 120;

    bool is_narrow() const { return width_ < kRoomForEveryColumn; }
    enum class Kind { kThreads, kTree, kLatency, kLocks, kAlerts, kFiles };

    struct Tab {
        std::string title;
        Kind kind;
        std::string event;
        Folds folds;
    };

    void add_tabs(const std::vector<Tab>& tabs);
    ReportSpec spec_for(const Tab& tab) const;
    void rebuild();
    void lay_out();
    void ask_anew();
    void edit_search(int key);
    bool move_cursor(int key);
    bool fold(int key);
    bool travel(int key);
    void zoom(const std::string& label);
    void show_tab(size_t tab);
    std::string status_line() const;

    ReportSpec spec_;
    bool keys_given_ = false;
    std::string file_;
    std::vector<Tab> tabs_;
    size_t tab_ = 0;

    Duration window_ = absl::Seconds(5);
    std::optional<Span> fixed_;  // while paused, or in the past
    std::vector<Condition> zoom_;
    uint64_t question_ = 1;

    std::optional<Snapshot> snapshot_;
    bool answered_ = false;
    std::string problem_;
    std::string hint_;
    View view_ = text_view("Loading...");
    std::vector<Line> lines_;
    size_t cursor_ = 0, top_ = 0, column_ = 0, page_ = 1;

    std::string search_;
    bool searching_ = false;
    bool helping_ = false;
    size_t width_ = kRoomForEveryColumn;
};

}  // namespace iolens
