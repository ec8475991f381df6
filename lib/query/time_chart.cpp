#include "lib/query/time_chart.h"

namespace iolens {

StatusOr<TimeChart> make_time_chart(std::span<const Profile> steps, const ReportSpec& spec) {
    TimeChart chart{.event = spec.event, .keys = spec.keys};
    Status refusal;
    for (const Profile& step : steps) {
        if (step.coverage.spans.empty()) continue;
        const StatusOr<Report> report = make_report(step, spec.without_graphs());
        // The event, or a key, may be younger than the range.
        refusal.Update(report.status());
        if (!report.ok() || report->table.rested()) continue;
        if (!chart.unit.empty() && chart.unit != report->table.unit)
            return error(Code::kFailedPrecondition,
                         "'{}' was measured in {} and in {}: ask for a shorter time", spec.event,
                         chart.unit, report->table.unit);
        chart.unit = report->table.unit;
        chart.coverage.merge(step.coverage);
        for (const auto& [cause, count] : report->table.losses) chart.losses[cause] += count;
        Amounts& values =
            chart.columns.emplace_back(TimeChart::Column{step.coverage.extent()}).values;
        for (const ReportRow& row : report->rows)
            values[fmt::to_string(fmt::join(row.keys, " "))] += row.self.sum;
    }
    if (!chart.columns.empty()) return chart;
    RETURN_IF_ERROR(refusal);
    return error(Code::kNotFound, "nothing was measured of {} in that time", spec.event);
}

std::vector<std::string> chart_keys(std::string_view event) {
    const schema::Table* declared = find_declared(schema::kTables, event);
    if (event == "wall"_table || event == "wall.stuck"_table) return {"wait"_label};
    if (event.starts_with("fact.")) return {"fact"_label};
    return {declared && declared->of_devices ? "device"_label : "comm"_label};
}

}  // namespace iolens
