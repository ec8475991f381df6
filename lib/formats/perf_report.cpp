// perf report and perf top as people paste them. Only the rows are read:
// +   52,50%  0,38%  fio  libc.so.6  [.] __clone  ▒
#include <re2/re2.h>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "lib/formats/lines.h"

namespace iolens {
namespace {

// Mail programs wrap at about this width.
constexpr size_t kWrapsFrom = 70;
constexpr double kMostSelf = 115;  // thousands of rows can each be rounded up

const RE2 kEvent(R"(Samples: .* of events? '([^']*)')", kBytes);
const RE2 kTitles(
    R"([-#>\s]*((?:Overhead|Children|Baseline)\s.*\b(?:Symbol|Command|Object|CPU)\b.*))", kBytes);
const RE2 kPercents(R"([-+>\s]*(\d+[.,]\d\d)%((?:\s+\d+[.,]\d\d%)*)(?:\s+(.*))?)", kBytes);
const RE2 kSymbol(R"((?:(.*?)\s+)?\[([.kguH])\](?:\s+(.*))?)", kBytes);
const RE2 kObject(R"((?:(.*?)\s+)??(\[JIT\] tid \d+|\S+(?: \(deleted\))?))", kBytes);

/// Without the TUI's scroll bar, a web page's fixed spaces, a chat's backticks, a mail's quoting,
/// or words in front of a row.
std::string clean(std::string_view line) {
    static const RE2 quoting("^(> ?)+", kBytes);
    static const RE2 in_front(R"(^[^#%]*[^-+\s\d.,#%][-+\s]*\s(\d+[.,]\d\d%.*\[[.k]\]))", kBytes);
    std::string text =
        absl::StrReplaceAll(to_absl(line), {{"▒", ""}, {"◆", ""}, {"\u00a0", " "}, {"`", " "}});
    RE2::Replace(&text, quoting, "");
    RE2::Replace(&text, in_front, "\\1");
    absl::StripTrailingAsciiWhitespace(&text);
    return text;
}

class ReportReader {
  public:
    explicit ReportReader(std::string_view text)
        : lines_(text),
          wrapped_(RE2::PartialMatch(re2::StringPiece(text.data(), text.size()),
                                     RE2(R"(\[[.k]\] *\r?\n)", kBytes))) {}

    StatusOr<Imported> read() {
        while (lines_.next()) {
            const std::string line = clean(lines_.line());
            if (std::string event; RE2::PartialMatch(line, kEvent, &event)) {
                event_ = event;
                titles_.clear();
                table_.reset();
            } else if (std::string titles; RE2::FullMatch(line, kTitles, &titles)) {
                RETURN_IF_ERROR(read_titles(titles));
            } else {
                ASSIGN_OR_RETURN(const bool is_row, read_row(line));
                text_since_row_ = !is_row;
            }
        }
        if (result_.profile.tables.empty())
            return error(Code::kDataLoss, "it has perf report's titles, but no rows");
        return std::move(result_);
    }

  private:
    Status read_titles(const std::string& line) {
        static const Names known = {"Overhead", "Children", "Self",   "sys",
                                    "usr",      "Samples",  "Period", "CPU",
                                    "Command",  "Object",   "Symbol", "IPC"};
        titles_ = absl::StrSplit(
            absl::StrReplaceAll(line, {{"Shared Object", "Object"}, {"[IPC Coverage]", ""}}),
            absl::ByAnyChar(" \t"), absl::SkipEmpty());
        if (titles_.back() == "Shared") titles_.back() = "Object";
        if (const std::string next = clean(trim(lines_.peek()));
            next == "Symbol" || next.starts_with("Object "))
            titles_.emplace_back("Symbol");
        table_.reset();
        for (const std::string& title : titles_)
            if (!known.contains(title))
                return lines_.failure(
                    fmt::format("iolens cannot read a report with the column '{}'", title));
        const auto place = [&](std::string_view title) {
            return std::ranges::find(titles_, title);
        };
        if ((has("Command") && place("Command") > place("Object")) ||
            (has("CPU") && place("CPU") > std::min(place("Command"), place("Object"))) ||
            (has("Symbol") && place("Symbol") + 1 != place("IPC")))
            return lines_.failure(
                "iolens reads reports whose columns are in the order CPU, Command, Shared Object, "
                "Symbol");
        return {};
    }

    bool has(std::string_view title) const { return std::ranges::count(titles_, title) > 0; }

    StatusOr<bool> read_row(const std::string& line) {
        std::string first, more, rest, space;
        if (!RE2::FullMatch(line, kPercents, &first, &more, &rest)) return false;
        PastedTable::Row row;
        if (titles_.empty() || has("Symbol")) {
            std::string whole = rest;
            const std::string next = clean(lines_.peek());
            if (!RE2::FullMatch(whole, kSymbol) && RE2::FullMatch(next, kSymbol) &&
                !RE2::FullMatch(next, kPercents) && lines_.next())
                whole += " " + next;
            // Without [k] or [.] it is a line of a call chain, unless it has a row's two
            // percentages.
            if (!RE2::FullMatch(whole, kSymbol, &rest, &space, &row.symbol)) {
                if (!more.empty() || lines_.is_cut_short()) RETURN_IF_ERROR(lines_.skip(result_));
                return false;
            }
            static const RE2 ipc(R"(\s+(-\s+-|[\d.]+\s+\[[ \d.]+%\])$)", kBytes);
            if (has("IPC")) RE2::Replace(&row.symbol, ipc, "");
            row.kernel = space == "k";
            row.symbol.resize(
                std::min(row.symbol.find("  "), row.symbol.size()));  // a remark may follow
            join_wrapped(row.symbol);
            if (row.symbol.empty()) return lines_.failure("it is cut short: the row has no symbol");
        } else if (line.find_first_of("+-") < line.find(first) && !line.starts_with('+') &&
                   !line.starts_with('-')) {
            return false;  // an indented branch of the TUI's tree
        }

        const std::vector<std::string> others =
            absl::StrSplit(more, absl::ByAnyChar("% \t"), absl::SkipEmpty());
        const bool has_children = titles_.empty() ? others.size() == 1 : has("Children");
        const auto order = parse_percent(first);
        const auto self =
            has_children ? parse_percent(others.empty() ? "" : others.front()) : order;
        const auto expected = std::ranges::count_if(titles_, [](const std::string& title) {
            return title == "Self" || title == "sys" || title == "usr";
        });
        if (!order || !self ||
            (titles_.empty() ? others.size() > 1 : std::ssize(others) != expected) ||
            !read_middle(rest, row))
            return lines_.failure(
                "the row does not fit the columns, or has several events side by side");
        row.self = *self;
        if (has_children) row.children = order;

        // Rows only ever get lighter, so a heavier one after other lines starts another report.
        if (!table_ || (*order > last_order_ && text_since_row_)) {
            if (result_.profile.tables.size() == kMostEvents)
                return lines_.failure(
                    fmt::format("there are more than the limit of {} reports", kMostEvents));
            table_.emplace(result_.profile, event_);
            self_so_far_ = 0;
        }
        self_so_far_ += *self;
        if (self_so_far_ > kMostSelf)
            return lines_.failure(
                "the rows add up to more than 100%: put a blank line between two reports");
        last_order_ = *order;
        table_->add(row);
        return true;
    }

    void join_wrapped(std::string& symbol) {
        while (wrapped_) {
            static const RE2 sentence(R"([A-Z][a-z]*,? .*|.*[?!.:,]\s+[A-Z].*|.*[?!.])", kBytes);
            const std::string next = clean(lines_.peek());
            const size_t word = std::min(next.find(' '), next.size());
            if (word == 0 || next.find_first_of("#|+-.>\t") == 0 ||
                RE2::FullMatch(next, kPercents) || RE2::FullMatch(next, sentence) ||
                (!symbol.empty() && lines_.line().size() + 1 + word < kWrapsFrom))
                return;
            symbol += (symbol.empty() ? "" : " ") + next;
            lines_.next();
        }
    }

    /// What lies between the percentages and the symbol. A command can hold spaces, so it is what
    /// is left over.
    bool read_middle(std::string text, PastedTable::Row& row) const {
        static const RE2 leading_number(R"((\d+)(?:\s+(.*))?)", kBytes);
        static const RE2 verbose(R"(\s0x[\da-f]+\s+\S$)", kBytes);
        if (RE2::PartialMatch(text, verbose)) return false;
        std::vector<std::string> titles = titles_;
        if (titles.empty()) {
            if (RE2::FullMatch(text, leading_number)) titles.emplace_back("Samples");
            titles.emplace_back("Object");
        }
        for (const std::string& title : titles) {
            if (title != "Samples" && title != "Period" && title != "CPU") continue;
            std::string number;
            if (!RE2::FullMatch(std::string(text), leading_number, &number, &text)) return false;
            if (title == "CPU") row.labels.emplace_back("cpu", number);
            if (title == "Samples" &&
                (number.size() > 12 || !absl::SimpleAtoi(number, &row.samples)))
                return false;
        }
        if (std::ranges::count(titles, "Object") > 0 &&
            !RE2::FullMatch(std::string(text), kObject, &text, &row.dso) && !titles_.empty())
            return false;
        if (!text.empty()) row.labels.emplace_back("comm"_label, text);
        return titles_.empty() || has("Command") != text.empty();
    }

    Lines lines_;
    const bool wrapped_;
    Imported result_;
    std::string event_;
    std::vector<std::string> titles_;
    std::optional<PastedTable> table_;
    double last_order_ = 0;
    double self_so_far_ = 0;
    bool text_since_row_ = false;
};

}  // namespace

bool is_perf_report_line(std::string_view line) {
    const std::string text = clean(line);
    std::string first, more, rest;
    return RE2::FullMatch(text, kTitles) ||
           (RE2::FullMatch(text, kPercents, &first, &more, &rest) && RE2::FullMatch(rest, kSymbol));
}

StatusOr<Imported> read_perf_report(std::string_view text) {
    return ReportReader(text).read();
}

}  // namespace iolens
