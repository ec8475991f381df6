#pragma once

#include <deque>
#include <random>

#include "daemon/engine/channel.h"
#include "lib/base/unique_fd.h"

namespace iolens {

struct HookCost {
    double cap = 0;    // of the host's CPU time; 0 for none
    double share = 0;  // over the last minute. Known only under a cap
};

/// Holds the run time of all the BPF programs under a cap, by resting the costliest optional ones.
class HookCap {
  public:
    /// A cap of 0 is none. Any other has the kernel time every BPF program, ours or not.
    static StatusOr<HookCap> create(double cap);

    /// Once a second, before the channels flip. See Shift::measure().
    void advance(const std::vector<std::shared_ptr<Channel>>& channels, Duration capacity);

    HookCost cost() const;

  private:
    double cap_ = 0;
    UniqueFd accounting_;
    std::deque<double> shares_;
    std::minstd_rand random_{std::random_device()()};
};

}  // namespace iolens
