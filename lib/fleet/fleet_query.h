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
};

/// A profile for each step or host that has any, and at least one.
StatusOr<std::vector<Profile>> query_fleet(const ClickHouse& server, const FleetQuery& query);

struct FleetHost {
    Host host;
    Time shipped_until;
};

/// Those that have shipped since a time, by name.
StatusOr<std::vector<FleetHost>> list_fleet(const ClickHouse& server, Time since);

}  // namespace iolens
