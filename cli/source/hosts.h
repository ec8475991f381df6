#pragma once

#include "cli/source/daemon_client.h"

namespace iolens {

/// One or more daemons, asked in parallel. Those that fail are named in notes while any answers.
class Hosts {
  public:
    static StatusOr<Hosts> create(const std::vector<std::string>& addresses,
                                  const ClientOptions& options);

    size_t size() const { return clients_.size(); }

    /// Calls `ask` for each daemon, with its place in the list, on a thread each.
    Status ask_each(const std::function<Status(const DaemonClient&, size_t)>& ask);

    /// The addresses that the last question failed for.
    const std::vector<std::string>& unanswered() const { return unanswered_; }

    StatusOr<std::vector<Profile>> query_each(const Selection& selection, TimeRange range);
    /// Their merge.
    StatusOr<Profile> query(const Selection& selection, TimeRange range);

    /// In order of time. The hosts' steps that start together are merged.
    StatusOr<std::vector<Profile>> query_steps(const Selection& selection, TimeRange range,
                                               uint32_t steps);

    /// Gives `take` each interval, merged over the hosts, until it fails. A lost connection is
    /// resumed where it stopped.
    Status watch(const WatchSpec& spec, const TakeProfile& take);

  private:
    std::vector<DaemonClient> clients_;
    std::function<void(std::string_view)> note_;
    std::vector<std::string> unanswered_;
};

}  // namespace iolens
