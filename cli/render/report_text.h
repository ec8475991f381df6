#pragma once

#include "cli/render/columns.h"
#include "cli/render/output.h"
#include "lib/query/report.h"

namespace iolens {

// From these shares up, perf shows a row in green, and in red.
inline constexpr double kWarmPercent = 0.5;
inline constexpr double kHotPercent = 5;

struct TextStyle {
    bool samples = false;   // perf's -n
    std::string separator;  // perf's -t
    bool colour = false;
};

/// In the layout of `perf report --stdio`.
void write_report(const Report& report, const TextStyle& style, Output& out);

/// That, without the lines above the column titles.
void write_report_rows(const Report& report, const TextStyle& style, Output& out);

/// The rows alone.
Columns report_columns(const Report& report, const TextStyle& style);

std::string key_title(std::string key);
std::string key_cell(const std::string& key, const std::string& value, bool kernel);

}  // namespace iolens
