// Each function returns one object on one line.
#pragma once

#include "lib/query/latency.h"

namespace iolens {

namespace v1 {
class DaemonStatus;
}

std::string report_json(const Report& report);
std::string latency_json(const LatencyView& view);
std::string heatmap_json(const Heatmap& heatmap);
std::string status_json(const v1::DaemonStatus& status);

}  // namespace iolens
