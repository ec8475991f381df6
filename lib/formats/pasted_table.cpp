#include "lib/formats/pasted_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

namespace iolens {
namespace {

using Kind = RowPattern::Cell::Kind;

constexpr uint32_t kPartsOfAPercent = 1'000'000;
constexpr double kMostSelf = 115;  // thousands of rows can each be rounded up

bool is_free(const RowPattern::Cell& cell) {
    return cell.kind == Kind::kText || cell.kind == Kind::kSymbol;
}

/// Whether no other free text lies between the marks of symbols on each side of a cell.
bool is_alone(const std::vector<RowPattern::Cell>& cells, size_t place) {
    size_t first = place, end = place + 1;
    while (first > 0 && cells[first].kind != Kind::kSymbol) --first;
    while (end < cells.size() && cells[end].kind != Kind::kSymbol) ++end;
    return std::ranges::count_if(std::span(cells).subspan(first, end - first), is_free) == 1;
}

std::string row_expression(const std::vector<RowPattern::Cell>& cells, bool spaced) {
    const std::string gap = spaced ? R"((?:\s\s|\t)\s*)" : R"(\s+)";
    std::string row = R"(\s*)", ends;
    for (size_t i = 0; i < cells.size(); ++i) {
        const RowPattern::Cell& cell = cells[i];
        const bool last = i + 1 == cells.size();
        std::string text = spaced || is_alone(cells, i) ? R"(\S+(?: \S+)*?)" : R"(\S+)";
        if (cell.kind == Kind::kFixed || (cell.kind == Kind::kName && !spaced)) text = cell.pattern;
        if (cell.kind == Kind::kSymbol) text.insert(0, R"((?:0x[\da-f]+\s+\S\s+)?\[[.kguH]\]\s+)");
        if (cell.kind == Kind::kText && last && (spaced || is_alone(cells, i))) text = R"(\S.*)";
        row += fmt::format("{}({})", i == 0 ? "" : gap, text);
        if (cell.kind != Kind::kSymbol) continue;
        // After the last, somebody's remark.
        row += last ? R"((?:(?:\s\s|\t).*)" : "(?:";
        ends += ")?";
    }
    return row + ends;
}

}  // namespace

Table& add_numbered_table(Profile& profile, TableHeader header) {
    header.event = header.name;
    if (const auto same = std::ranges::count(profile.tables, header.event, &Table::event))
        header.name += fmt::format("#{}", same + 1);
    return profile.tables.emplace_back(Table{std::move(header)});
}

RowPattern::RowPattern(const std::vector<Cell>& cells)
    : spaced_(row_expression(cells, true), kBytes),
      squeezed_(row_expression(cells, false), kBytes) {}

std::optional<std::vector<std::string>> RowPattern::split(std::string_view row) const {
    for (const RE2* pattern : {&spaced_, &squeezed_}) {
        std::vector<re2::StringPiece> groups(pattern->NumberOfCapturingGroups() + 1);
        if (!pattern->Match(row, 0, row.size(), RE2::ANCHOR_BOTH, groups.data(),
                            static_cast<int>(groups.size())))
            continue;
        std::vector<std::string> cells;
        for (const re2::StringPiece& group : groups | std::views::drop(1))
            cells.push_back(group.as_string());
        return cells;
    }
    return std::nullopt;
}

std::vector<std::string> split_titles(std::string_view line, const RE2& known) {
    line = trim(line);
    const bool spaced = line.find("  ") != std::string_view::npos;
    std::vector<std::string> titles;
    bool open = false;  // the last title is unknown, and one space follows it
    while (!line.empty() && titles.size() <= RowPattern::kMostCells) {
        re2::StringPiece title;
        const bool is_known =
            known.Match(line, 0, line.size(), RE2::ANCHOR_START, &title, 1) &&
            (title.size() == line.size() || absl::ascii_isspace(line[title.size()]));
        const std::string_view word =
            line.substr(0, is_known ? title.size() : line.find_first_of(" \t"));
        if (open && (spaced || (!is_known && absl::ascii_islower(word[0]))))
            titles.back().append(" ").append(word);
        else
            titles.emplace_back(word);
        line.remove_prefix(word.size());
        open = !is_known && word != "/" && line.size() > 1 && line[0] == ' ' && line[1] != ' ' &&
               line[1] != '/';
        line = trim(line);
    }
    return titles;
}

std::string label_for_title(std::string_view title, const Names& taken) {
    static const RE2 others("[^a-z0-9]+", kBytes);
    // Queries give these a meaning, or a row's JSON has them.
    static const Names reserved = {"host"_label, "level"_label,  "time"_label,  "container"_label,
                                   "dso"_label,  "symbol"_label, "layer"_label, "count",
                                   "self",       "children",     "samples",     ""};
    std::string name = absl::AsciiStrToLower(to_absl(title));
    RE2::GlobalReplace(&name, others, "_");
    name.erase(name.find_last_not_of('_') + 1);
    while (reserved.contains(name) || taken.contains(name)) name += '_';
    return name;
}

PastedTable::PastedTable(Profile& profile, const std::string& event)
    : profile_(profile), table_(profile.tables.size()) {
    add_numbered_table(
        profile,
        {.name = event.empty() ? "report" : event, .unit = "percent", .scale = kPartsOfAPercent});
}

Status PastedTable::add(const Place& place, const Share& share, const Lines& lines) {
    if (table_ >= kMostEvents) return lines.too_many_events();
    total_ += share.self;
    if (total_ > kMostSelf)
        return lines.failure(
            "the rows add up to more than 100%: put a blank line between two reports");
    Dictionary& dictionary = profile_.dictionary;
    Table& table = profile_.tables[table_];
    for (const auto& [label, value] : place.labels) table.labels.emplace(label);
    const LabelSetId labels = dictionary.intern(place.labels);
    Frame frame{.module = dictionary.intern(place.dso),
                .symbol = dictionary.intern(place.symbol),
                .kernel = place.kernel};
    // The report had them apart, so they are different functions.
    frame.namesake = namesakes_[{labels, frame.module, frame.symbol}]++;
    const RowKey key{dictionary.stacks.intern({dictionary.frames.intern(frame)}), labels};
    const auto scaled = [](double percent) {
        return static_cast<uint64_t>(std::llround(std::max(percent, 0.0) * kPartsOfAPercent));
    };
    table.samples[key] = {
        .count = share.samples, .sum = scaled(share.self), .samples = share.samples};
    if (share.children) table.printed_children[key] = scaled(*share.children);
    return {};
}

std::optional<double> parse_percent(std::string text) {
    std::ranges::replace(text, ',', '.');
    double percent = 0;
    return absl::SimpleAtod(text, &percent) && std::abs(percent) <= 100 ? std::optional(percent)
                                                                        : std::nullopt;
}

}  // namespace iolens
