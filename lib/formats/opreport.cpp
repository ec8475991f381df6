// opreport -l:
// samples  %        linenr info    image name     app name   symbol name
// 22823    56.4898  inffast.c:69   libz.so.1.2.3  git        inflate_fast
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "lib/formats/pasted_table.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

const RE2 kCounted(R"(Counted (\S+) events)", kBytes);
const RE2 kSampleTitles(R"(((?:vma\s+)?samples\s+(?:%|cum\. samples)\s.*?symbol name)(.*))",
                        kBytes);
const RE2 kOpreportTitle(
    R"(vma|(?:cum\. )?(?:samples|%)|diff %|linenr info|(?:image|app|symbol) name)", kBytes);
const RE2 kRowStart(R"(\s(\d+\s+\d+[.,]\d+(?:e-\d+)?\s))", kBytes);

RowPattern::Cell opreport_cell(const std::string& title) {
    using enum RowPattern::Cell::Kind;
    if (title == "symbol name") return {};
    if (title == "vma") return {kFixed, R"([\da-f]+)"};
    if (title.ends_with("samples")) return {kFixed, R"(\d{1,12})"};
    if (title == "%" || title == "cum. %") return {kFixed, R"(\d+[.,]\d+(?:e-\d+)?|\d+)"};
    // A long name leaves one space before the next.
    return {kFixed, R"(\(no location information\)|\S+(?: \(tgid:[^)]*\))?(?: \(deleted\))?)"};
}

class OpreportReader {
  public:
    // With -c, each function has its callers above it and its callees below, further in.
    explicit OpreportReader(std::string_view text)
        : lines_(text), has_call_graph_(text.find("[self]") != std::string_view::npos) {}

    StatusOr<Imported> read() {
        while (lines_.next()) {
            // A web page may have put all of it on one line.
            re2::StringPiece rest(lines_.line());
            for (std::string event; RE2::FindAndConsume(&rest, kCounted, &event);) {
                if (std::exchange(events_are_used_, false)) events_.clear();
                events_.push_back(event);
            }
            lines_.unwrap(
                [](std::string_view line) { return trim(line).starts_with("samples  "); },
                [](std::string_view line) { return RE2::PartialMatch(line, kSampleTitles); });
            if (std::string titles, rows;
                RE2::PartialMatch(lines_.line(), kSampleTitles, &titles, &rows)) {
                RETURN_IF_ERROR(start_tables(titles));
                RETURN_IF_ERROR(read_unbroken(rows));
            } else {
                RETURN_IF_ERROR(read_line());
            }
        }
        if (result_.profile.row_count() == 0)
            return error(Code::kDataLoss, "it has opreport's titles, but no rows that fit them");
        return std::move(result_);
    }

  private:
    Status start_tables(const std::string& line) {
        titles_ = split_titles(line, kOpreportTitle);
        if (titles_.size() > RowPattern::kMostCells)
            return lines_.failure(fmt::format("a report has more than the limit of {} columns",
                                              RowPattern::kMostCells));
        std::vector<RowPattern::Cell> cells;
        std::ranges::transform(titles_, std::back_inserter(cells), opreport_cell);
        pattern_.emplace(cells);
        labels_.clear();
        for (const std::string& title : titles_)
            labels_.push_back(title == "linenr info" ? "srcline" : label_for_title(title, {}));
        margin_ = lines_.line().find(line);
        // Several columns of one event are of CPUs or threads.
        const size_t count = std::ranges::count(titles_, "samples");
        tables_.clear();
        for (size_t i = 0; i < count; ++i)
            tables_.emplace_back(result_.profile, events_.size() == count ? events_[i]
                                                  : events_.size() == 1   ? events_[0]
                                                                          : "");
        events_are_used_ = true;
        return result_.profile.tables.size() > kMostEvents ? lines_.too_many_events() : Status();
    }

    Status read_unbroken(std::string text) {
        RE2::GlobalReplace(&text, kRowStart, "\n\\1");
        for (Lines rows(text); rows.next();) {
            if (rows.line().empty()) continue;
            ASSIGN_OR_RETURN(const bool is_row, read_row(rows.line()));
            if (!is_row)
                return lines_.failure(
                    "the table has lost its line breaks, and its rows cannot be told apart");
        }
        return {};
    }

    Status read_line() {
        static const RE2 start(R"(\s*[\da-f]+\s+\d+\b.*)", kBytes);
        const auto starts_row = [](std::string_view line) { return RE2::FullMatch(line, start); };
        const bool further_in = lines_.line().find_first_not_of(' ') > margin_;
        if (!pattern_ || (further_in && (has_call_graph_ || titles_[0] == "vma"))) return {};
        lines_.unwrap(starts_row,
                      [this](std::string_view line) { return pattern_->split(line).has_value(); });
        ASSIGN_OR_RETURN(const bool is_row, read_row(lines_.line()));
        return !is_row && starts_row(lines_.line()) ? lines_.skip(result_) : Status();
    }

    StatusOr<bool> read_row(std::string_view line) {
        const auto cells = pattern_ ? pattern_->split(line) : std::nullopt;
        if (!cells) return false;
        PastedTable::Place place;
        std::vector<PastedTable::Share> shares;
        for (size_t i = 0; i < titles_.size(); ++i) {
            const std::string& title = titles_[i];
            const std::string& cell = (*cells)[i];
            if (title == "samples") {
                if (!absl::SimpleAtoi(cell, &shares.emplace_back().samples)) return false;
            } else if (title == "%") {
                const std::optional<double> percent = parse_percent(cell);
                if (!percent || shares.empty()) return false;
                shares.back().self = *percent;
            } else if (title == "symbol name") {
                place.symbol = cell;
            } else if (title == "image name" || (title == "app name" && place.dso.empty())) {
                place.dso = cell;
            } else if (title == "app name") {
                place.labels.emplace_back("comm"_label, cell);
            } else if (title != "vma" && !title.starts_with("cum.") &&
                       cell != "(no location information)") {
                place.labels.emplace_back(labels_[i], cell);
            }
        }
        place.kernel = absl::StrContains(place.dso, "vmlinux") || place.dso.ends_with(".ko");
        for (size_t i = 0; i < shares.size(); ++i)
            RETURN_IF_ERROR(tables_[i].add(place, shares[i], lines_));
        return true;
    }

    Lines lines_;
    const bool has_call_graph_;
    Imported result_;
    std::vector<std::string> events_;
    bool events_are_used_ = false;
    std::vector<std::string> titles_;
    std::vector<std::string> labels_;  // by column
    size_t margin_ = 0;
    std::optional<RowPattern> pattern_;
    std::vector<PastedTable> tables_;  // by event
};

}  // namespace

bool is_opreport_titles(const Lines& lines) {
    return RE2::PartialMatch(lines.line(), kSampleTitles) ||
           (trim(lines.line()).starts_with("samples  ") && lines.peek().ends_with("name"));
}

StatusOr<Imported> read_opreport(std::string_view text) {
    return OpreportReader(text).read();
}

}  // namespace iolens
