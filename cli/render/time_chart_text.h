#pragma once

#include "lib/query/time_chart.h"

namespace iolens {

inline constexpr uint32_t kChartColumns = 60;

std::string time_chart_text(const TimeChart& chart, size_t height = 12);

/// How much of a chart's column lies in no gap.
Duration measured_in(const Coverage& coverage, Span span);

}  // namespace iolens
