#pragma once

#include "lib/query/report.h"

namespace iolens {

/// In the layout of `perf report --stdio`.
std::string report_text(const Report& report);

/// That, without the lines above the column titles.
std::string report_rows_text(const Report& report);

}  // namespace iolens
