#pragma once

#include <absl/container/flat_hash_set.h>

#include "lib/fleet/clickhouse.h"
#include "lib/fleet/row_binary.h"
#include "lib/profile/profile.h"

namespace iolens {

using StaticLabels = std::map<std::string, std::string>;

/// NAME=VALUE each. Fails on a name that a report already uses.
StatusOr<StaticLabels> parse_static_labels(const std::vector<std::string>& texts);

/// Profiles on their way into the fleet store. After a failure, make a new one.
class Shipment {
  public:
    /// A profile of one host. It is the same profile as any other of that host and start.
    void add(const Profile& profile, const StaticLabels& labels);
    size_t bytes() const { return stacks_.bytes().size() + measures_.bytes().size(); }

    /// No query sees a profile until all of it is stored, or sees it twice if it is sent again.
    Status send(const ClickHouse& server);

  private:
    uint64_t add_stack(const Dictionary& dictionary, StackId stack);

    RowWriter stacks_;
    RowWriter measures_;
    RowWriter commits_;
    absl::flat_hash_set<uint64_t> sent_stacks_;
    uint16_t day_ = 0;  // that they were sent on
};

/// The starts of the profiles that the store has of a host.
StatusOr<std::set<Time>> shipped_starts(const ClickHouse& server, const std::string& host,
                                        Time since);

}  // namespace iolens
