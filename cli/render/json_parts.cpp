#include "cli/render/json_parts.h"

namespace iolens {

void add_coverage(const Coverage& coverage, Json& out) {
    out["hosts"] = coverage.host_names();
    out["unanswered"] = coverage.unanswered;
    if (coverage.spans.empty()) return;
    out["start"] = format_rfc3339(coverage.extent().start);
    out["end"] = format_rfc3339(coverage.extent().end);
    out["resolution_ns"] = absl::ToInt64Nanoseconds(coverage.resolution);
    out["gaps"] = Json::array();
    for (const Span& gap : coverage.gaps())
        out["gaps"].push_back(
            {{"start", format_rfc3339(gap.start)}, {"end", format_rfc3339(gap.end)}});
}

void add_timing(const Measure& measure, Json& out) {
    out["p50"] = measure.quantile(0.5);
    out["p99"] = measure.quantile(0.99);
    out["p999"] = measure.quantile(0.999);
    out["max"] = measure.max;
    out["bytes"] = measure.bytes;
    out["errors"] = measure.errors;
}

Json thread_json(const Thread& thread) {
    return {{"host", thread.host}, {"comm", thread.comm},   {"pid", thread.pid},
            {"tid", thread.tid},   {"title", thread.title}, {"cgroup", thread.cgroup}};
}

Json value_json(uint64_t sum, const TableHeader& table) {
    return table.scale == 1 ? Json(sum) : Json(static_cast<double>(sum) / table.scale);
}

Json row_json(const Report& report, const ReportRow& row) {
    const Measure& self = row.self;
    Json out;
    for (size_t i = 0; i < row.keys.size(); ++i) out[report.spec.keys[i]] = row.keys[i];
    out["count"] = self.count;
    out["self"] = value_json(self.sum, report.table);
    out["children"] = value_json(row.children, report.table);
    if (!report.from_totals) out["samples"] = self.samples;
    if (report.table.timed > Duration()) out["time_ns"] = self.time;
    if (!report.total.histogram.empty() || !self.histogram.empty()) add_timing(self, out);
    return out;
}

Json graph_json(const Report& report, const CallNode& node) {
    Json branches = Json::array();
    for (const CallNode& branch : node.branches) {
        Json functions = Json::array();
        for (const uint32_t function : branch.functions)
            functions.push_back(report.functions[function]);
        branches.push_back({{"functions", functions},
                            {"total", branch.weight},
                            {"branches", graph_json(report, branch)}});
    }
    return branches;
}

}  // namespace iolens
