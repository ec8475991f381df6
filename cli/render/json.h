// Each function returns one object on one line.
#pragma once

#include "lib/diagnose/diagnose.h"
#include "lib/fleet/fleet_query.h"
#include "lib/query/diff.h"
#include "lib/query/files.h"
#include "lib/query/latency.h"
#include "lib/query/locks.h"
#include "lib/query/slow.h"
#include "lib/query/time_chart.h"

namespace iolens {

namespace v1 {
class Alert;
class DaemonStatus;
}  // namespace v1

std::string report_json(const Report& report);
std::string latency_json(const LatencyView& view);
std::string heatmap_json(const Heatmap& heatmap);
std::string threads_json(const ThreadView& view);
/// `flat` gives each value a row of its own, for CSV.
std::string time_chart_json(const TimeChart& chart, bool flat);
std::string files_json(const FileView& view, const std::vector<Report>& stacks);
std::string slow_json(const SlowView& view);
std::string explain_json(const Diagnosis& diagnosis);
std::string diff_json(const Diff& diff);
std::string locks_json(const LockView& view, const std::vector<Report>& stacks);
std::string alerts_json(const std::vector<v1::Alert>& alerts);
std::string fleet_json(const std::vector<FleetHost>& hosts);
std::string status_json(const v1::DaemonStatus& status);

}  // namespace iolens
