#pragma once

#include "lib/query/report.h"

namespace iolens {

struct Statistic {
    std::string_view name;
    bool per_second;        // and so zero, not unknown, where there were no events
    std::string_view unit;  // empty for the event's
    double (*of)(const Measure&);
    bool needs_histogram = false;
};

std::span<const Statistic> statistics();

/// docs/alerts.md describes the fields.
struct Rule {
    std::string name;
    std::string event;
    std::vector<Condition> where;
    std::vector<std::string> by;
    const Statistic* statistic = statistics().data();
    double above = 0;
    double growth = 0;  // 0 for a plain threshold
    uint32_t intervals = 3;
    uint32_t least_count = 1;
    bool enabled = true;
    /// Against `above` stands what locks cost, and not the time waited: see lock_costs().
    bool judges_cost = false;
    /// Its value is the cost of the hangs and sudden stalls that `explain` finds: see StallFinder.
    bool finds_stalls = false;

    ReportSpec report() const;
    /// All that judging it takes.
    Selection selection() const;
    bool operator==(const Rule&) const = default;
};

inline constexpr std::string_view kLockGrowth = "lock-growth";

std::vector<Rule> built_in_rules();

}  // namespace iolens
