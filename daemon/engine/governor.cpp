#include "daemon/engine/governor.h"

#include <algorithm>

namespace iolens {

void Governor::configure(double budget, uint32_t ceiling) {
    budget_ = budget;
    ceiling_ = ceiling;
    cost_.limit = 0;
}

void Governor::observe(double share, uint64_t most_stacks) {
    constexpr double kFastestGrowth = 2;
    double next = limit();
    // A limit above what any source takes would come down for seconds before it did anything.
    if (share > budget_) next = std::min(next, static_cast<double>(most_stacks));
    next =
        std::max<double>(next * budget_ / std::max(share, budget_ / kFastestGrowth), kLeastLimit);
    cost_ = {share, next < ceiling_ ? static_cast<uint32_t>(next) : 0};
}

}  // namespace iolens
