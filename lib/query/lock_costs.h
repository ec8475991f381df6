// What contention for a kernel lock costs, by measures that hold on any machine. `explain` and the
// rule lock-growth both judge by it, and docs/locks.md gives the reasons for its figures.
#pragma once

#include "lib/query/selection.h"

namespace iolens {

/// Nanoseconds per second. Spins count only for the commands that lose a real share of their CPU
/// time to them.
struct LockCost {
    double asleep = 0;
    double spinning = 0;
    double bouncing = 0;  // the cache lines that contention moves, which no spin's length shows
    double stolen = 0;    // spinning that a hypervisor may have caused

    double total() const { return asleep + std::max(spinning, bouncing); }
};

bool is_spinlock(std::string_view type);

/// Of one host's profile, by the values of the labels `keys`.
std::map<std::vector<std::string>, LockCost> lock_costs(const Profile& profile,
                                                        const std::vector<Condition>& where,
                                                        const std::vector<std::string>& keys);

}  // namespace iolens
