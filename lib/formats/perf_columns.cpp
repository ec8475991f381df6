#include "lib/formats/perf_columns.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace iolens {
namespace {

using Cell = RowPattern::Cell;

// The longer of two that start alike comes first.
const RE2 kPerfTitle(
    R"(Overhead|Children|Self|Latency|(?:guest )?(?:sys|usr)|Samples|Period|Baseline(?:/\d+)?|)"
    R"(Delta(?: Abs)?(?:/\d+)?|Ratio(?:/\d+)?|Weighted diff(?:/\d+)?|Base period|Formula|CPU|)"
    R"([PT]id:Command|Command:\s+Pid|Command|(?:Source |Target )?Shared Object|(?:Data )?Object|)"
    R"(Symbol size|(?:Source |Target |Data )?Symbol|Parent symbol|Trace output|Source:Line|)"
    R"(Source File|IPC(?:\s+\[IPC Coverage\])?|Local (?:Weight|INSTR Latency)|(?:Memory|TLB) access|)"
    R"(Basic Block Cycles|Branch Mispredicted|(?:Code|Data) Page Size|cgroup id \(dev/inode\))",
    kBytes);
constexpr std::string_view kPercent = R"(\d+[.,]\d+%)";

bool is_delta(std::string_view title) {
    return title.starts_with("Delta");
}

bool is_object(std::string_view title) {
    return title == "Shared Object" || title == "Object";
}

std::vector<std::string> numbers_in(const std::string& cell) {
    return absl::StrSplit(cell, absl::ByAnyChar("% \t"), absl::SkipEmpty());
}

/// Either of a diff's two percentages can be blank: the row is in one profile alone.
bool read_change(const std::string& cell, std::vector<PastedTable::Share>& shares) {
    shares.resize(2);
    for (const std::string& number : numbers_in(cell)) {
        const std::optional<double> percent = parse_percent(number);
        if (!percent) return false;
        if (absl::ascii_isdigit(number[0]))
            shares[0].self = *percent;
        else
            shares[1].self = shares[0].self + *percent;
    }
    return true;
}

bool read_weights(const std::string& title, const std::string& cell,
                  std::vector<PastedTable::Share>& shares) {
    const std::vector<std::string> numbers = numbers_in(cell);
    for (size_t i = 0; i < std::min(numbers.size(), shares.size()); ++i) {
        if (title == "Samples" &&
            (numbers[i].size() > 12 || !absl::SimpleAtoi(numbers[i], &shares[i].samples)))
            return false;
        if (title != "Overhead" && title != "Self" && title != "Children") continue;
        const std::optional<double> percent = parse_percent(numbers[i]);
        if (!percent) return false;
        if (title == "Children")
            shares[i].children = percent;
        else
            shares[i].self = *percent;
    }
    return true;
}

}  // namespace

Titles perf_titles(std::string_view line) {
    static const RE2 weight(R"((?:^|\s)(?:Overhead|Children|Self|Baseline(?:/0)?)(?:\s|$))",
                            kBytes);
    static const RE2 prose(R"([a-z][.,?!:](?:\s[^ ]|$)|%)", kBytes);
    line.remove_prefix(std::min(line.find_first_not_of("-# \t"), line.size()));
    if (!RE2::PartialMatch(line, weight) || RE2::PartialMatch(line, prose)) return {};
    Titles titles = split_titles(absl::StrReplaceAll(to_absl(line), {{"+", "  "}}), kPerfTitle);
    const bool spaced = line.find("  ") != std::string_view::npos;
    const auto is_title = [&](const std::string& title) {
        return RE2::FullMatch(title, kPerfTitle) ||
               (spaced ? std::ranges::count(title, ' ') < 3
                       : title.find(' ') == std::string::npos && !absl::ascii_islower(title[0]));
    };
    return titles.size() > 1 && std::ranges::all_of(titles, is_title) &&
                   std::ranges::any_of(titles, is_share_title)
               ? titles
               : Titles();
}

bool continues_perf_titles(std::string_view line) {
    const Titles titles = split_titles(line, kPerfTitle);
    return !titles.empty() && std::ranges::all_of(titles, [](const std::string& title) {
        return RE2::FullMatch(title, kPerfTitle) && !is_weight_title(title);
    });
}

bool is_share_title(std::string_view title) {
    static const Names shares = {"Overhead", "Children", "Self",      "Latency",
                                 "sys",      "usr",      "guest sys", "guest usr"};
    return shares.contains(title) || title.starts_with("Baseline");
}

bool is_weight_title(std::string_view title) {
    return is_share_title(title) || title == "Samples" || title == "Period";
}

std::optional<std::string> PerfColumns::obstacle(const Titles& titles) {
    const auto has = [&](std::string_view title) { return std::ranges::count(titles, title) > 0; };
    if (titles.size() > RowPattern::kMostCells)
        return fmt::format("a report has more than the limit of {} columns",
                           RowPattern::kMostCells);
    if (titles[0].starts_with("Baseline")) {
        if (std::ranges::count_if(titles, is_delta) == 1 && is_delta(titles[1]) &&
            !has("Base period") && !has("Formula"))
            return std::nullopt;
        return "iolens reads perf diff of two files with the columns Baseline and Delta alone";
    }
    if (has("Overhead") || has("Self")) return std::nullopt;
    return "this perf report has no column Overhead or Self, and Children cannot be added up";
}

std::vector<PerfColumns::Column> PerfColumns::columns_of(const Titles& titles) {
    static const std::map<std::string, std::string> perfs_keys = {
        {"Command", "comm"_label}, {"Trace output", "trace"}, {"Source:Line", "srcline"}};
    std::vector<Column> columns;
    Names taken;
    for (const std::string& title : titles) {
        if (is_delta(title)) continue;  // it is read with the baseline
        const auto key = perfs_keys.find(title);
        columns.push_back(
            {title, label_for_title(key == perfs_keys.end() ? title : key->second, taken)});
        taken.insert(columns.back().label);
    }
    return columns;
}

std::vector<Cell> PerfColumns::cells() const {
    const auto for_each_event = [&](std::string_view one) {
        return Cell{Cell::Kind::kFixed, fmt::format(R"({0}(?:\s+{0}){{{1}}})", one, events_ - 1)};
    };
    std::vector<Cell> cells;
    for (const auto& [title, label] : columns_) {
        Cell& cell = cells.emplace_back();
        if (title.starts_with("Baseline"))
            cell = {Cell::Kind::kFixed, fmt::format(R"({0}\s+[-+]{0}|[-+]?{0})", kPercent)};
        else if (is_weight_title(title))
            cell = for_each_event(is_share_title(title) ? kPercent : R"(\d+)");
        else if (title == "CPU")
            cell = {Cell::Kind::kFixed, R"(-?\d+)"};
        else if (title.starts_with("IPC"))
            cell = {Cell::Kind::kFixed, R"(-\s+-|[\d.]+\s+\[[ \d.]+%\])"};
        else if (title.starts_with("Command:"))
            cell = {Cell::Kind::kFixed, R"(\S.*?:\s*\d+)"};
        else if (title.ends_with("Symbol"))
            cell.kind = Cell::Kind::kSymbol;
        else if (title.ends_with("Object"))
            cell = {Cell::Kind::kName, R"(\[JIT\] tid \d+|\S+(?: \(deleted\))?)"};
    }
    return cells;
}

PerfColumns::PerfColumns(const Titles& titles, size_t events)
    : columns_(columns_of(titles)), events_(events), pattern_(cells()) {}

std::optional<PerfColumns::Row> PerfColumns::read(std::string_view line) const {
    static const RE2 marked(R"(.*?\[([.kguH])\]\s+(.*))", kBytes);
    static const RE2 id_first(R"((-?\d+):(.*))", kBytes);
    static const RE2 id_last(R"((.*):\s*(\d+))", kBytes);
    const auto cells = pattern_.split(line);
    if (!cells) return std::nullopt;
    Row row{.shares = std::vector<PastedTable::Share>(events_)};
    Labels& labels = row.place.labels;
    for (size_t i = 0; i < columns_.size(); ++i) {
        const auto& [title, label] = columns_[i];
        const std::string& cell = (*cells)[i];
        std::string mark, name, id;
        if (title.starts_with("Baseline")) {
            if (!read_change(cell, row.shares)) return std::nullopt;
        } else if (is_weight_title(title)) {
            if (!read_weights(title, cell, row.shares)) return std::nullopt;
        } else if (is_object(title)) {
            row.place.dso = cell;
        } else if (title.ends_with("Symbol") && RE2::FullMatch(cell, marked, &mark, &name)) {
            if (title != "Symbol") {
                labels.emplace_back(label, name);
                continue;
            }
            row.place.symbol = name;
            row.place.kernel = mark != "." && mark != "u";  // also a guest's or a hypervisor's
        } else if ((title.ends_with(":Command") && RE2::FullMatch(cell, id_first, &id, &name)) ||
                   (title.starts_with("Command:") && RE2::FullMatch(cell, id_last, &name, &id))) {
            labels.emplace_back(title.starts_with("Tid") ? "tid"_label : "pid"_label, id);
            labels.emplace_back("comm"_label, name);
        } else if (!title.starts_with("IPC")) {
            labels.emplace_back(label, cell);
        }
    }
    return row;
}

}  // namespace iolens
