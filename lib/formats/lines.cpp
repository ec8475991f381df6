#include "lib/formats/lines.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

namespace iolens {
namespace {

constexpr uint32_t kPartsOfAPercent = 1'000'000;

}  // namespace

std::string_view trim(std::string_view text) {
    const absl::string_view trimmed = absl::StripAsciiWhitespace(to_absl(text));
    return {trimmed.data(), trimmed.size()};
}

bool Lines::next() {
    if (rest_.empty()) return false;
    const size_t end = rest_.find('\n');
    ended_ = end != std::string_view::npos;
    line_ = rest_.substr(0, end);
    rest_.remove_prefix(line_.size() + ended_);
    line_ = line_.substr(0, line_.find_last_not_of(" \t\r") + 1);
    ++number_;
    return true;
}

std::string_view Lines::peek() const {
    Lines ahead(rest_);
    return ahead.next() ? ahead.line() : "";
}

Status Lines::skip(Imported& into) const {
    if (!ended_) return failure("it is cut short");
    if (into.skipped_lines++ == 0) into.first_skipped = number_;
    return {};
}

Status Lines::failure(const std::string& cause) const {
    return error(Code::kDataLoss, "line {}: {}", number_, cause);
}

Status Lines::too_deep() const {
    return failure(fmt::format("a stack is deeper than the limit of {} frames", kDeepestStack));
}

Table& add_numbered_table(Profile& profile, TableHeader header) {
    header.event = header.name;
    if (const auto same = std::ranges::count(profile.tables, header.event, &Table::event))
        header.name += fmt::format("#{}", same + 1);
    return profile.tables.emplace_back(Table{std::move(header)});
}

PastedTable::PastedTable(Profile& profile, const std::string& event)
    : profile_(profile), table_(profile.tables.size()) {
    add_numbered_table(
        profile,
        {.name = event.empty() ? "report" : event, .unit = "percent", .scale = kPartsOfAPercent});
}

void PastedTable::add(const Row& row) {
    Dictionary& dictionary = profile_.dictionary;
    Table& table = profile_.tables[table_];
    for (const auto& [label, value] : row.labels) table.labels.emplace(label);
    const LabelSetId labels = dictionary.intern(row.labels);
    Frame frame{.module = dictionary.intern(row.dso),
                .symbol = dictionary.intern(row.symbol),
                .kernel = row.kernel};
    // The report had them apart, so they are different functions.
    frame.namesake = namesakes_[{labels, frame.module, frame.symbol}]++;
    const RowKey key{dictionary.stacks.intern({dictionary.frames.intern(frame)}), labels};
    const auto scaled = [](double percent) {
        return static_cast<uint64_t>(std::llround(percent * kPartsOfAPercent));
    };
    table.samples[key] = {.count = row.samples, .sum = scaled(row.self), .samples = row.samples};
    if (row.children) table.printed_children[key] = scaled(*row.children);
}

std::optional<double> parse_percent(std::string text) {
    std::ranges::replace(text, ',', '.');
    double percent = 0;
    return absl::SimpleAtod(text, &percent) && percent >= 0 && percent <= 100
               ? std::optional(percent)
               : std::nullopt;
}

}  // namespace iolens
