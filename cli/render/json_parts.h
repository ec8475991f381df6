// What several commands' JSON has in common.
#pragma once

#include <nlohmann/json.hpp>

#include "lib/query/threads.h"

namespace iolens {

using Json = nlohmann::ordered_json;

void add_coverage(const Coverage& coverage, Json& out);
void add_timing(const Measure& measure, Json& out);
Json thread_json(const Thread& thread);
Json value_json(uint64_t sum, const TableHeader& table);
Json row_json(const Report& report, const ReportRow& row);
Json graph_json(const Report& report, const CallNode& node);

}  // namespace iolens
