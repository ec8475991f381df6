#pragma once

#include <mutex>

#include "daemon/collect/channel.h"
#include "daemon/kernel/grace_period.h"

namespace iolens {

struct EventState {
    std::string event;
    bool on = false;
    std::string detail;
    Losses losses;
};

/// The running sources. Safe for any thread.
class Collector {
  public:
    /// Keeps sources running, and a process tree marked, for as long as it lives.
    struct Lease {
        std::vector<std::shared_ptr<Channel>> channels;
        std::shared_ptr<void> tree;
        std::map<std::string, Status> refused;  // by event
    };

    static StatusOr<std::unique_ptr<Collector>> create(const SourceSettings& settings);

    /// Starts those of the events that are not running.
    StatusOr<Lease> lease(const std::vector<std::string>& events);

    /// Labels the rows of a process and its descendants with tree=ROOT.
    Status mark_tree(uint32_t root, Lease& lease);

    /// All that has happened since the last drain.
    Profile drain();

    /// Of the built-in events, the running ones, and those that `standing` was refused.
    std::vector<EventState> states(const Lease& standing);
    std::vector<std::string> warnings();
    std::vector<TableHeader> tables();

    const Host& host() const { return host_; }
    const Symbolizer& symbols() const { return symbols_; }

  private:
    Collector(const SourceSettings& settings, GracePeriod grace);
    std::vector<std::shared_ptr<Channel>> running();

    const SourceSettings settings_;
    const GracePeriod grace_;
    const Host host_;

    std::mutex starting_;  // held while programs load, which must not hold up a drain
    std::mutex mutex_;
    std::vector<std::weak_ptr<Channel>> channels_;
    std::multiset<uint32_t> trees_;
    Symbolizer symbols_;
    CgroupNames cgroups_;
    Time drained_at_ = wall_time();
    Duration drained_at_monotonic_ = monotonic_time();
};

}  // namespace iolens
