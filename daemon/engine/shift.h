#pragma once

#include "daemon/engine/rota.h"
#include "daemon/kernel/probe.h"

namespace iolens {

/// Makes a probe keep to a rota, and weighs what it gathers.
class Shift {
  public:
    explicit Shift(Probe& probe) : probe_(probe) {}

    /// Once a second: the share of the host's CPU time that the probe took. `capacity` is all of
    /// that time since the last call.
    double measure(Duration capacity);

    /// Once a second, before flip(), from which it holds. See Rota::advance().
    void advance(uint32_t length, uint32_t random);
    void flip();

    const Rota& rota() const { return rota_; }

    // Of the generation that flip() left.
    bool was_capped() const { return left_.capped; }
    /// How much time each moment of it stands for: 0 if the probe rested.
    uint32_t time_weight() const { return left_.resting ? 0 : left_.weight; }
    void weigh(Harvest& harvest);

  private:
    struct Duty {
        bool capped = false;
        bool resting = false;
        uint32_t weight = 1;  // of the last turn, whose operations can end after it
    };

    void wind_down();

    Probe& probe_;
    Rota rota_;
    Duty duty_;
    Duty left_;
    Duration run_time_;
    uint32_t seconds_rested_ = 0;
    std::array<uint64_t, abi::MAX_TABLES> abandoned_{};
};

}  // namespace iolens
