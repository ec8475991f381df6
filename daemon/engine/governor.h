#pragma once

#include <cstdint>

namespace iolens {

struct StackCost {
    double share = 0;    // of the host's CPU time
    uint32_t limit = 0;  // stacks a second for each source; 0 while the budget thins none
};

/// Holds the time that stacks take within a budget, by one limit on every source's rate: the
/// busiest are thinned first. It knows no clock.
class Governor {
  public:
    static constexpr uint32_t kLeastLimit = 100;

    /// `budget` is a share of the host's CPU time, and `ceiling` the limit when that is no concern.
    void configure(double budget, uint32_t ceiling);

    /// The last second's share, and the stacks of the source that took most in it.
    void observe(double share, uint64_t most_stacks);

    uint32_t limit() const { return cost_.limit ? cost_.limit : ceiling_; }
    const StackCost& cost() const { return cost_; }

  private:
    double budget_ = 1;
    uint32_t ceiling_ = 0;
    StackCost cost_;
};

}  // namespace iolens
