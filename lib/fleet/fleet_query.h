#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/query/selection.h"

namespace iolens {

struct FleetQuery {
    /// With keys, rows are merged over every label that is neither a key nor in a condition. A
    /// condition on a host's label also chooses the hosts that the answer covers.
    Selection selection;
    Span span;
    uint32_t steps = 1;
    bool by_host = false;
    Names static_labels;  // from find_static_labels()
};

/// Of the labels in a selection that are built in and yet may be static, those that are: a key if
/// any host has it, and a condition if any host has its value.
StatusOr<Names> find_static_labels(const ClickHouse& server, const Selection& selection, Span span);

/// A profile for each step or host that has any, and at least one.
StatusOr<std::vector<Profile>> query_fleet(const ClickHouse& server, const FleetQuery& query);

struct FleetHost {
    Host host;
    Time shipped_until;
};

/// Those that have shipped since a time, by name.
StatusOr<std::vector<FleetHost>> list_fleet(const ClickHouse& server, Time since);

}  // namespace iolens
