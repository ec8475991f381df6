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

/// "1.2 ms → 31 ms (×26)".
std::string describe_change(std::array<double, 2> values,
                            const std::function<std::string(double)>& format) {
    const auto [before, after] = values;
    std::string text = format(before) + " → " + format(after);
    if (before > 0 && after > 0) text += fmt::format(" (×{})", format_rate(after / before));
    return text;
}

/// Shares cannot show that everything has grown alike, so this comes first.
std::string totals_text(const Diff& diff) {
    constexpr size_t kDevicesListed = 12;
    const std::string& unit = diff.sides[0].report.table.unit;
    const std::array seconds = {diff.sides[0].seconds().value_or(0),
                                diff.sides[1].seconds().value_or(0)};
    if (unit != diff.sides[1].report.table.unit || seconds[0] == 0 || seconds[1] == 0) return "";

    using Pair = std::array<Measure, 2>;
    std::map<std::vector<std::string>, Pair> by_device;
    for (size_t side = 0; side < 2; ++side)
        if (const std::optional<Report>& devices = diff.sides[side].devices)
            for (const ReportRow& row : devices->rows) by_device[row.keys][side] = row.self;
    const auto per_second = [&](const Pair& pair, uint64_t Measure::* field) {
        return std::array{static_cast<double>(pair[0].*field) / seconds[0],
                          static_cast<double>(pair[1].*field) / seconds[1]};
    };
    std::vector<std::pair<std::vector<std::string>, Pair>> rows(by_device.begin(), by_device.end());
    std::ranges::sort(rows, std::greater{}, [&](const auto& row) {
        const auto [before, after] = per_second(row.second, &Measure::sum);
        return std::abs(after - before);
    });

    Columns table({{by_device.empty() ? "" : "Device"},
                   {by_device.empty() ? "" : "Op"},
                   {"Total a second"},
                   {"Count a second"},
                   {"Mean"}});
    const auto in_unit = [&](double value) {
        return format_value(value / diff.sides[0].report.table.scale, unit);
    };
    const auto add = [&](const std::string& device, const std::string& op, const Pair& pair) {
        table.add({device, op, describe_change(per_second(pair, &Measure::sum), in_unit),
                   describe_change(per_second(pair, &Measure::count), format_rate),
                   describe_change({pair[0].mean(), pair[1].mean()}, in_unit)});
    };
    const bool exact = diff.sides[0].report.exact() && diff.sides[1].report.exact();
    add(exact ? "All" : "All, estimated", "",
        {diff.sides[0].report.total, diff.sides[1].report.total});
    for (const auto& [keys, pair] : rows | std::views::take(kDevicesListed))
        add(keys[0], keys[1], pair);
    return table.text("# ") +
           (rows.size() > kDevicesListed
                ? fmt::format("# And {} more, which changed less\n", rows.size() - kDevicesListed)
                : "") +
           "#\n";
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
        totals_text(diff) + describe_side(diff.sides[0], "Baseline") +
        describe_side(diff.sides[1], "Compared") +
        "# ~ is within sampling error (95%); ? has no count of samples to tell by\n#\n" +
        fmt::format("# {}\n# {}\n#\n", table.titles(), table.dots());
    for (size_t i = 0; i < diff.rows.size(); ++i) text += "  " + table.row(i) + '\n';
    return text;
}

}  // namespace iolens
