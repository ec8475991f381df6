#pragma once

#include "daemon/alert/baseline.h"
#include "daemon/alert/stalls.h"
#include "daemon/options/rule.h"
#include "lib/alerts/alert.h"
#include "lib/query/lock_costs.h"

namespace iolens {

/// One rule, followed through a series of profiles. It has no clock, so a replay of the history
/// does what the daemon would have done.
class RuleWatcher {
  public:
    /// Adds evidence to an alert that is about to fire.
    using Enricher = std::function<void(const Rule&, Alert&)>;
    using Key = std::vector<std::string>;  // the values of the rule's `by`

    RuleWatcher(Rule rule, Enricher enrich) : rule_(std::move(rule)), enrich_(std::move(enrich)) {}

    const Rule& rule() const { return rule_; }

    /// Returns the alerts that fire or resolve.
    std::vector<Alert> observe(const Profile& profile);

    /// Takes in the past without judging it. `alerts` are those that it had.
    void learn(const Profile& profile, const std::vector<Alert>& alerts);
    /// Goes on with an alert that was firing. False if it is not this rule's.
    bool resume(const Alert& alert);

    /// For series that it has none for, `otherwise` holds.
    std::map<Key, double> baselines(std::optional<double>& otherwise) const;

  private:
    struct Series {
        Baseline baseline;
        Time mattered_at;
        uint32_t streak = 0;  // of intervals that speak for a change of state
        Alert alert;          // while there is a streak, or it is firing
        bool firing = false;
    };

    struct Reading {
        Span span;
        std::string host;
        std::string unit;
        std::map<Key, double> values;  // where there is one
        /// A wait is counted when it ends, so one can stand for several intervals.
        std::map<Key, uint32_t> intervals;
        std::map<Key, LockCost> costs;
        Stalls stalls;
    };

    std::optional<Reading> read(const Profile& profile);
    Reading read_stalls(const Profile& profile);
    Series& series_of(const Key& key);
    bool owns(const Alert& alert) const;
    double floor_of(const Key& key, const Reading& reading) const;
    /// True if its state changes.
    bool judge(const Key& key, Series& series, const Reading& reading);
    bool fires(const Key& key, Series& series, const Reading& reading, double value);

    Rule rule_;
    Enricher enrich_;
    std::map<Key, Series> series_;
    Baseline never_seen_;  // where a new series starts from
    StallFinder stalls_;
    Time now_;
    Duration last_covered_;
};

}  // namespace iolens
