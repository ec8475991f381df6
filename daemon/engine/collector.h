#pragma once

#include <mutex>

#include "daemon/engine/channel.h"
#include "daemon/engine/governor.h"
#include "daemon/engine/hook_cap.h"
#include "daemon/engine/late_unwinder.h"
#include "daemon/kernel/grace_period.h"
#include "lib/profile/stack_quality.h"

namespace iolens {

struct EventState {
    std::string event;
    bool on = false;
    std::string detail;
    Losses losses;
    uint32_t runs_one_second_in = 1;
};

/// The running sources. Safe for any thread.
class Collector {
  public:
    /// Keeps events running, and a process tree marked, for as long as it lives.
    struct Lease {
        std::shared_ptr<void> events;
        std::shared_ptr<void> tree;
    };

    /// An empty `host_name` is this machine's.
    static StatusOr<std::unique_ptr<Collector>> create(const std::string& host_name,
                                                       SourcePlanner planner,
                                                       BpfObject late_unwind);

    /// Starts the events that always run. They take over from the last ones at the next drain, so
    /// that nothing is missed or counted twice. One that the kernel refuses is off; this fails, and
    /// changes nothing, if all are or one does not exist.
    Status configure(const std::vector<std::string>& events, const SourceSettings& settings);
    bool runs_always(const std::vector<std::string>& events);

    /// Starts those of the events that are not running. Fails if one cannot be.
    StatusOr<Lease> lease(const std::vector<std::string>& events);

    /// Labels the rows of a process and its descendants with tree=RESULT. See abi::tree.
    StatusOr<uint32_t> mark_tree(uint32_t root, uint32_t pid_namespace, Lease& lease);

    /// All that has happened since the last drain. For `thorough`, see Source::survey().
    Profile drain(bool thorough);

    /// Of the built-in events, the running ones, and the configured ones that were refused.
    std::vector<EventState> states();
    std::vector<std::string> warnings();
    std::vector<TableHeader> tables();
    /// Since the start, and as they were drained: names that came later are not counted.
    StackQuality user_stacks();
    StackCost stack_cost();
    HookCost hook_cost();

    const Host& host() const { return host_; }
    const Symbolizer& symbols() const { return symbols_; }

  private:
    using Channels = std::vector<std::shared_ptr<Channel>>;
    struct Started {
        Channels channels;
        std::map<std::string, Status> refused;  // by event
    };

    Collector(Host host, SourcePlanner planner, GracePeriod grace,
              std::shared_ptr<const UnwindMaps> unwind, std::shared_ptr<NewsMaps> news,
              LateUnwinder late_unwinder)
        : grace_(std::move(grace)),
          host_(std::move(host)),
          planner_(planner),
          unwind_(std::move(unwind)),
          news_(std::move(news)),
          late_unwinder_(std::move(late_unwinder)) {}
    StatusOr<Started> start(const std::vector<std::string>& events, const SourceSettings& settings,
                            size_t running) const;
    void enlist(const Channels& newcomers);
    Channels retire_unwanted();
    void take_over(Started incoming);
    std::optional<Duration> end_epoch();
    void govern_stacks(const Channels& channels, Duration capacity);

    const GracePeriod grace_;
    const Host host_;
    const SourcePlanner planner_;
    const std::shared_ptr<const UnwindMaps> unwind_;
    const std::shared_ptr<NewsMaps> news_;

    std::mutex starting_;  // held while programs load, which must not hold up a drain
    SourceSettings settings_;

    std::mutex mutex_;
    Started standing_;
    std::optional<Started> incoming_;
    Channels channels_;  // the standing ones, and those of leased events
    std::multiset<std::string> leased_;
    std::list<abi::tree> trees_;
    uint32_t inner_trees_ = 0;
    Symbolizer symbols_{KernelSymbols(), unwind_};
    LateUnwinder late_unwinder_;
    StackQuality user_stacks_;
    Governor governor_;
    HookCap hook_cap_;
    Duration epoch_started_ = monotonic_time();
    Namers namers_;
    Time drained_at_ = wall_time();
    Duration drained_at_monotonic_ = monotonic_time();
};

}  // namespace iolens
