#include "cli/render/json.h"

#include <absl/strings/numbers.h>
#include <nlohmann/json.hpp>

#include "iolens/v1/status.pb.h"

namespace iolens {
namespace {

using Json = nlohmann::ordered_json;

std::string to_line(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

void add_coverage(const Coverage& coverage, Json& out) {
    out["hosts"] = coverage.host_names();
    if (coverage.spans.empty()) return;
    out["start"] = format_rfc3339(coverage.extent().start);
    out["end"] = format_rfc3339(coverage.extent().end);
    out["resolution_ns"] = absl::ToInt64Nanoseconds(coverage.resolution);
    out["gaps"] = Json::array();
    for (const Span& gap : coverage.gaps())
        out["gaps"].push_back(
            {{"start", format_rfc3339(gap.start)}, {"end", format_rfc3339(gap.end)}});
}

Json row_json(const Report& report, const ReportRow& row) {
    const Measure& self = row.self;
    Json out;
    for (size_t i = 0; i < row.keys.size(); ++i) out[report.spec.keys[i]] = row.keys[i];
    out["count"] = self.count;
    out["self"] = self.sum;
    out["children"] = row.children;
    if (!report.from_totals) out["samples"] = self.samples;
    if (!report.total.histogram.empty()) {
        out["p50"] = self.quantile(0.5);
        out["p99"] = self.quantile(0.99);
        out["p999"] = self.quantile(0.999);
        out["max"] = self.max;
        out["bytes"] = self.bytes;
        out["errors"] = self.errors;
    }
    return out;
}

}  // namespace

std::string report_json(const Report& report) {
    Json out{{"event", report.table.name},
             {"unit", report.table.unit},
             {"exact", report.exact()},
             {"count", report.total.count},
             {"total", report.total.sum}};
    if (!report.from_totals) out["samples"] = report.total.samples;
    out["losses"] = report.table.losses;
    out["covered_ns"] = absl::ToInt64Nanoseconds(report.duration());
    add_coverage(report.coverage, out);
    Json rows = Json::array();
    for (const ReportRow& row : report.rows) rows.push_back(row_json(report, row));
    out["rows"] = std::move(rows);
    return to_line(out);
}

std::string status_json(const v1::DaemonStatus& status) {
    Json sources = Json::array();
    for (const v1::SourceStatus& source : status.sources())
        sources.push_back({{"event", source.event()},
                           {"on", source.on()},
                           {"detail", source.detail()},
                           {"losses", Losses(source.losses().begin(), source.losses().end())}});
    return to_line({{"version", status.version()},
                    {"host", status.host()},
                    {"kernel", status.kernel()},
                    {"started", format_rfc3339(absl::FromUnixNanos(status.started_ns()))},
                    {"interval_ns", status.interval_ns()},
                    {"sources", std::move(sources)},
                    {"warnings", std::vector(status.warnings().begin(), status.warnings().end())}});
}

}  // namespace iolens
