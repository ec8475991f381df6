#pragma once

#include "cli/render/output.h"
#include "lib/query/report.h"

namespace iolens {

/// Appends a row's call graph, as `perf report --stdio` draws it.
void append_graph(const Report& report, const ReportRow& row, Output& out);

}  // namespace iolens
