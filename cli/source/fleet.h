#pragma once

#include "cli/source/daemon_client.h"
#include "lib/fleet/fleet_query.h"

namespace iolens {

/// The fleet store, asked as daemons are.
class Fleet {
  public:
    static StatusOr<Fleet> create(const FleetAddress& address);

    StatusOr<Profile> query(const Selection& selection, TimeRange range) const;
    StatusOr<std::vector<Profile>> query_steps(const Selection& selection, TimeRange range,
                                               uint32_t steps) const;
    StatusOr<std::vector<Profile>> query_each(const Selection& selection, TimeRange range) const;

    /// The conditions that choose hosts, and not rows.
    StatusOr<std::vector<Condition>> on_hosts(const std::vector<Condition>& where,
                                              TimeRange range) const;

    /// Gives `take` each minute, once hosts have had time to ship it, until `take` fails.
    Status watch(const Selection& selection, const std::function<void(std::string_view)>& note,
                 const TakeProfile& take) const;

    /// Those that have shipped in the last day.
    StatusOr<std::vector<FleetHost>> hosts() const;

  private:
    explicit Fleet(ClickHouse server) : server_(std::move(server)) {}
    StatusOr<std::vector<Profile>> ask(FleetQuery query) const;

    ClickHouse server_;
};

}  // namespace iolens
