#pragma once

#include "daemon/alert/alert_log.h"
#include "daemon/alert/replay.h"

namespace iolens {

/// Runs the rules on each interval as it closes, on a thread of its own. Safe for any thread.
class Monitor {
  public:
    /// Gets each alert as it fires, and again as it resolves. It must not block.
    using Listener = std::function<void(const Alert&)>;

    struct LockBaselines {
        std::map<std::string, double> by_class;  // nanoseconds per second
        std::optional<double> otherwise;
    };

    /// `history` is null if none is kept.
    Monitor(const Timeline& timeline, History* history, AlertLog& log, std::vector<Rule> rules,
            Listener listener);

    /// Rules that stay as they were keep their state. The alerts of one that goes are resolved.
    void set_rules(std::vector<Rule> rules);

    LockBaselines lock_baselines() const;

  private:
    void run(const std::stop_token& stop);
    void load_alerts();
    void apply_rules(const std::vector<Rule>& rules, Time now, const std::stop_token& stop);
    void enrich(const Rule& rule, Alert& alert);
    void announce(const Alert& alert);
    void publish_baselines(const RuleWatcher& watcher);

    const Timeline& timeline_;
    History* const history_;
    const Archive archive_;
    const Archive memory_;
    const Listener listener_;
    AlertLog& log_;

    // For its own thread.
    std::vector<RuleWatcher> watchers_;
    bool loaded_ = false;
    int64_t last_id_ = 0;

    mutable std::mutex mutex_;
    std::optional<std::vector<Rule>> new_rules_;
    LockBaselines lock_baselines_;
    std::jthread thread_;
};

}  // namespace iolens
