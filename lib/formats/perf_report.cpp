// perf report, top and diff as people paste them. Only the rows are read:
// +   52,50%  0,38%  fio  libc.so.6  [.] __clone
#include <absl/strings/str_split.h>

#include "lib/formats/perf_columns.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

constexpr size_t kLargestGroup = 32;

const RE2 kEvent(R"((?:Samples: .* of events?|^[#\s]*Event) '([^']*)')", kBytes);
const RE2 kShares(R"([-+\s]*((?:\d+[.,]\d\d+%)(?:\s+[-+]?\d+[.,]\d\d+%)*)(\s.*)?)", kBytes);
const RE2 kCommandLine(R"(^[^%]*[$#] (?:sudo )?\S*perf (?:diff|report|top)\b)", kBytes);
const RE2 kMark(R"((?:^|\s)\[[.kguH]\](?:\s|$))", kBytes);

/// Without words in front of a row, such as the name of whoever sent it.
std::string_view without_preamble(std::string_view line) {
    static const RE2 preamble(R"([^#%]*[^-+\s\d.,#%][-+\s]*\s(\d+[.,]\d\d%.*\[[.kguH]\].*))",
                              kBytes);
    re2::StringPiece row;
    return RE2::FullMatch(line, preamble, &row) ? std::string_view(row.data(), row.size()) : line;
}

bool starts_with_shares(std::string_view line) {
    return RE2::FullMatch(without_preamble(line), kShares);
}

/// Of the first run of them on a line.
size_t count_shares(std::string_view line) {
    static const RE2 run(R"((\d+[.,]\d+%(?:\s+\d+[.,]\d+%)*))", kBytes);
    std::string shares;
    RE2::PartialMatch(line, run, &shares);
    return std::ranges::count(shares, '%');
}

/// Of "anon group { cycles, cache-misses }", or of one event.
std::vector<std::string> events_in(std::string name) {
    static const RE2 group(R"(.*?\{ *(.*?) *\})", kBytes);
    RE2::FullMatch(std::string(name), group, &name);
    return absl::StrSplit(name, ", ");
}

/// What the rows of a whole paste show of those that have no titles.
struct Hints {
    bool is_wrapped = false;
    bool is_diff = false;
    bool second_exceeds_first = false;  // which Self and Children cannot
    size_t pairs = 0;
    double firsts = 0;
    double seconds = 0;

    /// Callers without time of their own overlap, and so add up to more than these do.
    bool may_be_a_group() const { return pairs >= 5 && seconds == 0 && firsts <= 100; }

    explicit Hints(std::string_view text) {
        static const RE2 two(R"([-+\s]*(\d+[.,]\d\d)%\s+([-+]?)(\d+[.,]\d\d)%\s+[^\d\s].*)",
                             kBytes);
        for (Lines lines(text); lines.next();) {
            const std::string_view line = without_preamble(lines.line());
            is_wrapped |= line.ends_with("[k]") || line.ends_with("[.]");
            std::string first, sign, second;
            if (!RE2::FullMatch(line, two, &first, &sign, &second) ||
                !RE2::PartialMatch(line, kMark))
                continue;
            is_diff |= !sign.empty();
            second_exceeds_first |= parse_percent(second) > parse_percent(first);
            ++pairs;
            firsts += parse_percent(first).value_or(0);
            seconds += parse_percent(second).value_or(0);
        }
    }
};

/// The titles of what lies between a row's percentages and its symbol, in perf's usual order.
void guess_keys(std::string_view text, size_t events, Titles& titles) {
    static const RE2 object(R"(\[.*\]|.*\.(so|ko|map)\b.*)", kBytes);
    static const RE2 one_name(R"(\[JIT\] tid \d+|\S+ \(deleted\))", kBytes);
    static const RE2 number(R"((\d+)(?:\s+|$))", kBytes);
    re2::StringPiece rest(trim(text));
    size_t counts = 0;
    for (std::string digits; RE2::Consume(&rest, number, &digits);) {
        if (digits.size() == 3 && digits[0] == '0')
            titles.emplace_back("CPU");
        else if (counts++ % events == 0)
            titles.emplace_back(counts == 1 ? "Samples" : "Period");
    }
    const Titles words =
        absl::StrSplit(rest.as_string(), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    const bool both = words.size() > 1 && !RE2::FullMatch(rest, one_name);
    const bool object_first =
        both && RE2::FullMatch(words.front(), object) && !RE2::FullMatch(words.back(), object);
    if (both && !object_first) titles.emplace_back("Command");
    if (!words.empty()) titles.emplace_back("Shared Object");
    if (object_first) titles.emplace_back("Command");
    titles.emplace_back("Symbol");
}

class ReportReader {
  public:
    explicit ReportReader(std::string_view text) : lines_(text), hints_(text) {}

    StatusOr<Imported> read() {
        while (lines_.next()) {
            lines_.unwrap(
                [](std::string_view line) { return RE2::PartialMatch(line, "Samples: "); },
                [](std::string_view line) { return RE2::PartialMatch(line, kEvent); });
            if (std::string event; RE2::PartialMatch(lines_.line(), kEvent, &event)) {
                RETURN_IF_ERROR(end_report());
                events_ = events_in(event);
                levels_.clear();
            } else if (!perf_titles(lines_.line()).empty()) {
                RETURN_IF_ERROR(read_titles());
            } else if (RE2::PartialMatch(lines_.line(), kCommandLine)) {
                RETURN_IF_ERROR(end_report());
            } else {
                ASSIGN_OR_RETURN(const bool is_row, read_row());
                text_since_row_ = !is_row;
            }
        }
        RETURN_IF_ERROR(end_report());
        if (result_.profile.tables.empty())
            return error(Code::kDataLoss, "it has perf report's titles, but no rows that fit them");
        return std::move(result_);
    }

  private:
    using Row = PerfColumns::Row;

    /// A row of a hierarchy that others may follow, further in. Its shares are what they leave.
    struct Parent {
        Row row;
        size_t column = 0;
        size_t parts = 0;
    };

    Status read_titles() {
        RETURN_IF_ERROR(end_report());
        while (lines_.line().size() < 1000 && continues_perf_titles(lines_.peek())) lines_.join();
        const Titles titles = perf_titles(lines_.line());
        if (titles.empty()) return {};
        if (const auto obstacle = PerfColumns::obstacle(titles)) return lines_.failure(*obstacle);
        titles_are_spaced_ = trim(lines_.line()).find("  ") != std::string_view::npos;
        const Titles weights(titles.begin(), std::ranges::find_if_not(titles, is_weight_title));
        levels_ = {{}};
        for (const std::string& title : titles)
            if (title == "/")
                levels_.push_back(weights);
            else
                levels_.back().push_back(title);
        return {};
    }

    bool is_diff() const {
        return levels_.empty() ? hints_.is_diff : levels_[0][0].starts_with("Baseline");
    }
    bool shares_come_first() const { return levels_.empty() || is_share_title(levels_[0][0]); }

    /// Without the sign by which the browser shows that a row opens.
    std::string_view bare(std::string_view line) const {
        if (shares_come_first()) line = without_preamble(line);
        return line.substr(
            std::min(line.find_first_not_of(is_diff() ? " \t" : "-+ \t"), line.size()));
    }

    /// A branch of a call graph has one space after its percentage, where a row has two.
    bool is_branch(std::string_view line) const {
        static const RE2 branch(R"([-+\s]*\d+[.,]\d\d% [^-+\s].*)", kBytes);
        static const RE2 indented(R"(\s+[-+]\s.*)", kBytes);
        if (RE2::PartialMatch(line, kMark) || count_shares(line) != 1) return false;
        return RE2::FullMatch(line, titles_are_spaced_ || levels_.empty() ? branch : indented);
    }

    size_t level_of(std::string_view line) const {
        return levels_.size() < 2
                   ? 0
                   : std::ranges::count_if(
                         open_,
                         [&](const Parent& parent) { return parent.column < line.find('%'); });
    }

    std::optional<Row> parse(const Titles& titles, size_t events, std::string_view line) {
        if (events == 0 || events > kLargestGroup || titles.size() > RowPattern::kMostCells)
            return std::nullopt;
        return columns_.try_emplace({titles, events}, titles, events).first->second.read(line);
    }

    std::optional<Row> parse_titled(std::string_view line) {
        const size_t level = level_of(line);
        if (level >= levels_.size() || is_branch(line)) return std::nullopt;
        const Titles& titles = levels_[level];
        const auto first = std::ranges::find_if(titles, is_share_title);
        const auto run = std::find_if_not(first, titles.end(), is_share_title) - first;
        // Or a row whose columns are not these could pass for one long command.
        const bool has_symbol = std::ranges::any_of(titles, [](const std::string& title) {
            return title.ends_with("Symbol") || title == "Trace output";
        });
        if (run == 0 || (!has_symbol && RE2::PartialMatch(line, kMark))) return std::nullopt;
        return parse(titles, is_diff() ? 1 : count_shares(line) / run, bare(line));
    }

    std::optional<Row> parse_untitled(std::string_view line) {
        static const RE2 parts(R"((?:[-+]?\d+[.,]\d\d%\s+)+(.*?)\s*\[[.kguH]\]\s.*)", kBytes);
        line = bare(line);
        std::string keys;
        if (!RE2::FullMatch(line, parts, &keys)) return std::nullopt;
        const size_t shares = is_diff() ? 1 : count_shares(line);
        size_t events = std::max<size_t>(events_.size(), 1);
        if (events_.empty() && hints_.second_exceeds_first && shares == 2) events = 2;
        if (events_.empty() && hints_.may_be_a_group() && shares == 2) return std::nullopt;
        if (shares == 1) events = 1;
        if (shares != events && shares != 2 * events) return std::nullopt;
        Titles titles = is_diff()          ? Titles{"Baseline"}
                        : shares == events ? Titles{"Overhead"}
                                           : Titles{"Children", "Self"};
        guess_keys(keys, events, titles);
        std::optional<Row> row = parse(titles, events, line);
        if (row && row->shares[0].self > row->shares[0].children.value_or(100)) return std::nullopt;
        return row;
    }

    std::optional<Row> parse_row(std::string_view line) {
        return levels_.empty() ? parse_untitled(line) : parse_titled(line);
    }

    StatusOr<bool> read_row() {
        if (trim(lines_.line()).starts_with('#') ||
            (shares_come_first() && !starts_with_shares(lines_.line())))
            return false;
        lines_.unwrap(starts_with_shares, [this](std::string_view line) {
            return is_branch(line) || parse_row(line).has_value();
        });
        if (!parse_row(lines_.line()) && !tables_.empty() && text_since_row_ &&
            levels_.size() == 1 && parse_untitled(lines_.line())) {
            RETURN_IF_ERROR(end_report());
            levels_.clear();
        }
        if (hints_.is_wrapped && parse_row(lines_.line())) lines_.unwrap_text(starts_with_shares);
        std::optional<Row> row = parse_row(lines_.line());
        if (!row) return refuse_row();
        RETURN_IF_ERROR(take(*std::move(row)));
        return true;
    }

    StatusOr<bool> refuse_row() {
        const std::string_view line = lines_.line();
        const size_t shares = count_shares(line);
        if (shares == 0 || is_branch(line)) return false;
        if (!RE2::PartialMatch(line, kMark)) {
            const bool may_be_row = shares > 1 || (!levels_.empty() && starts_with_shares(line) &&
                                                   !line.ends_with('%'));
            if (may_be_row || lines_.is_cut_short()) RETURN_IF_ERROR(lines_.skip(result_));
            return false;
        }
        if (line.ends_with(']') && line.size() > 2 && line[line.size() - 3] == '[')
            return lines_.failure("it is cut short: the row has no symbol");
        return lines_.failure(
            levels_.empty()
                ? "without perf report's titles, there is no telling what this row's columns are"
                : "the row does not fit the titles above it");
    }

    Status take(Row row) {
        const size_t level = level_of(lines_.line());
        RETURN_IF_ERROR(close_rows(level));
        // Rows only ever get lighter, so a heavier one after other lines starts another report.
        const double order = row.shares[0].children.value_or(row.shares[0].self);
        if (level == 0 &&
            (row.shares.size() != tables_.size() ||
             (order > last_order_ && text_since_row_ && shares_come_first() && !is_diff())))
            start_report(row);
        if (level == 0) last_order_ = order;
        if (row.shares.size() != tables_.size())
            return lines_.failure("the row does not fit the one above it");
        if (level > 0) take_from(open_.back(), row);
        open_.push_back({std::move(row), lines_.line().find('%')});
        return levels_.size() > 1 ? Status() : close_rows(0);
    }

    static void take_from(Parent& parent, Row& row) {
        ++parent.parts;
        for (size_t i = 0; i < row.shares.size(); ++i) {
            PastedTable::Share& left = parent.row.shares[i];
            left = {.self = left.self - row.shares[i].self,
                    .samples = left.samples - std::min(left.samples, row.shares[i].samples)};
        }
        const PastedTable::Place& above = parent.row.place;
        row.place.labels.insert(row.place.labels.end(), above.labels.begin(), above.labels.end());
        if (row.place.dso.empty()) row.place.dso = above.dso;
        if (row.place.symbol.empty()) row.place.symbol = above.symbol;
        row.place.kernel |= above.kernel;
    }

    Status close_rows(size_t keep) {
        for (; open_.size() > keep; open_.pop_back()) {
            const auto& [row, column, parts] = open_.back();
            const double rounding = 0.0051 * static_cast<double>(parts + 1);
            for (size_t i = 0; i < tables_.size(); ++i)
                if (parts == 0 || row.shares[i].self > rounding)
                    RETURN_IF_ERROR(tables_[i].add(row.place, row.shares[i], lines_));
        }
        return {};
    }

    void start_report(const Row& first) {
        const size_t count = first.shares.size();
        std::vector<std::string> names = events_;
        // perf can leave out the columns of events that have no samples.
        if (names.size() > count)
            std::erase_if(names, [](const std::string& name) { return name.starts_with("dummy"); });
        if (names.size() != count) names.assign(count, events_.size() == 1 ? events_[0] : "");
        tables_.clear();
        for (const std::string& name : names) tables_.emplace_back(result_.profile, name);
        if (is_diff())
            note("it is perf diff: its first event is the baseline, and its second the new shares");
        else if (levels_.empty() && events_.empty() && (count > 1 || first.shares[0].children))
            note(fmt::format("it has no titles, so a row's two percentages are taken as {}",
                             count > 1 ? "two events" : "Children and Self"));
    }

    void note(const std::string& text) {
        if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(text);
    }

    Status end_report() {
        RETURN_IF_ERROR(close_rows(0));
        tables_.clear();
        return {};
    }

    Lines lines_;
    const Hints hints_;
    Imported result_;
    std::vector<std::string> events_;
    std::vector<Titles> levels_;  // none without titles; several with --hierarchy
    bool titles_are_spaced_ = false;
    std::map<std::pair<Titles, size_t>, PerfColumns> columns_;
    std::vector<PastedTable> tables_;  // of the present report, by event
    std::vector<Parent> open_;
    double last_order_ = 0;
    bool text_since_row_ = false;
};

}  // namespace

bool is_perf_report_line(const Lines& lines) {
    return !perf_titles(lines.line()).empty() ||
           (RE2::PartialMatch(lines.line(), kMark) && starts_with_shares(lines.line()));
}

StatusOr<Imported> read_perf_report(std::string_view text) {
    return ReportReader(text).read();
}

}  // namespace iolens
