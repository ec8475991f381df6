#pragma once

#include "lib/query/latency.h"

namespace iolens {

std::string latency_text(const LatencyView& view);

/// At most this many columns wide, beside its axis.
inline constexpr uint32_t kHeatmapColumns = 64;
std::string heatmap_text(const Heatmap& heatmap);

}  // namespace iolens
