// The text of the queries. It is SQL that ClickHouse 18.16 and later releases share.
#pragma once

#include "lib/fleet/fleet_query.h"

namespace iolens {

/// The name and value of hosts' static labels of these names.
std::string static_labels_sql(const Names& names, Span span);

/// The minute, host (if by host), start, end and resolution of the time that is covered.
std::string spans_sql(const FleetQuery& query);

/// The labels that rows are told apart by. Without keys, label_names and label_values follow them.
std::vector<std::string> kept_labels(const FleetQuery& query);

/// The step that a minute is in. `minutes` runs from the first to the last that was shipped.
uint64_t step_of(Time minute, Span minutes, uint32_t steps);

/// The merge: the step (if there are several), what tells rows apart, and then the measure.
std::string measures_sql(const FleetQuery& query, Span minutes, bool with_samples,
                         size_t most_rows);

std::string stacks_sql(std::span<const uint64_t> ids);

}  // namespace iolens
