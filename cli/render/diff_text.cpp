#include "cli/render/diff_text.h"

#include "cli/render/phrases.h"
#include "cli/render/report_text.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

using Kind = DiffMethod::Kind;

std::string describe_side(const DiffSide& side, const char* title) {
    const Report& report = side.report;
    const std::string& unit = report.table.unit;
    const double total = static_cast<double>(report.total.sum) / report.table.scale;
    std::string text =
        fmt::format("# {}: event '{}', {}", title, printable(report.table.name),
                    report.pasted() ? "pasted" : format_value(total, printable(unit)));
    if (const auto seconds = side.seconds())
        text += fmt::format("; {} a second", format_value(total / *seconds, printable(unit)));
    if (side.ios)
        text += fmt::format("; {} for each of {:.0f} I/Os",
                            format_value(total / *side.ios, printable(unit)), *side.ios);
    return fmt::format("{}\n{}# {}. Losses: {}\n#\n", text, describe_coverage(report.coverage),
                       describe_accuracy(report), describe_losses(report.table.losses));
}

std::vector<std::string> numbers(const Diff& diff, const DiffRow& row) {
    const auto& [before, after] = row.sides;
    const std::string unit = printable(diff.sides[0].report.table.unit);
    const std::string baseline = before.present ? fmt::format("{:.2f}%", before.percent) : "";
    const auto rates =
        [&](std::optional<double> DiffRow::Part::* rate) -> std::vector<std::string> {
        return {format_value((before.*rate).value_or(0), unit),
                format_value((after.*rate).value_or(0), unit),
                (row.change < 0 ? "-" : "+") + format_value(std::abs(row.change), unit)};
    };
    switch (diff.method.kind) {
        case Kind::kPerSecond:
            return rates(&DiffRow::Part::per_second);
        case Kind::kPerIo:
            return rates(&DiffRow::Part::per_io);
        case Kind::kRatio:
            return {baseline, row.ratio ? fmt::format("{:.6f}", *row.ratio) : "N/A"};
        case Kind::kWeighted:
            return {baseline, fmt::format("{:.0f}", row.change)};
        default:
            return {baseline, fmt::format("{:+.2f}%", row.change)};
    }
}

}  // namespace

std::string diff_text(const Diff& diff) {
    static const std::map<Kind, std::vector<const char*>> titles = {
        {Kind::kDeltaAbs, {"Baseline", "Delta Abs"}},
        {Kind::kDelta, {"Baseline", "Delta"}},
        {Kind::kRatio, {"Baseline", "Ratio"}},
        {Kind::kWeighted, {"Baseline", "Weighted diff"}},
        {Kind::kPerSecond, {"Baseline/s", "Now/s", "Change"}},
        {Kind::kPerIo, {"Baseline/IO", "Now/IO", "Change"}}};
    const std::vector<std::string>& keys = diff.sides[0].report.spec.keys;
    std::vector<Columns::Column> columns;
    for (const char* title : titles.at(diff.method.kind))
        columns.push_back({title, Columns::Align::kRight});
    columns.push_back({"~"});
    for (const std::string& key : keys) columns.push_back({key_title(key)});
    Columns table(std::move(columns));
    for (const DiffRow& row : diff.rows) {
        std::vector<std::string> cells = numbers(diff, row);
        cells.emplace_back(!row.within_error ? "?" : *row.within_error ? "~" : "");
        for (size_t i = 0; i < keys.size(); ++i)
            cells.push_back(key_cell(keys[i], row.keys[i], row.kernel));
        table.add(std::move(cells));
    }
    std::string text =
        describe_side(diff.sides[0], "Baseline") + describe_side(diff.sides[1], "Compared") +
        "# ~ is within sampling error (95%); ? has no count of samples to tell by\n#\n" +
        fmt::format("# {}\n# {}\n#\n", table.titles(), table.dots());
    for (size_t i = 0; i < diff.rows.size(); ++i) text += "  " + table.row(i) + '\n';
    return text;
}

}  // namespace iolens
