#pragma once

#include <cstdint>
#include <vector>

namespace iolens {

/// When a source runs: in one second, drawn at random, of each round. That second then weighs as
/// much as the round is long, and the length depends only on the past, so estimates are unbiased.
class Rota {
  public:
    static constexpr uint32_t kLongestRound = 100;

    /// The last second's share of the host's CPU time. What it takes to follow operations to their
    /// end counts towards the turn in which they began.
    void spend(double share) { spent_ += share; }

    /// The share that a turn takes: the larger of the last two.
    double demand() const;

    /// Goes to the next second. If that starts a round, it has this length, and `random` picks the
    /// turn.
    void advance(uint32_t length, uint32_t random);

    bool running() const { return second_ == turn_; }
    uint32_t length() const { return length_; }

  private:
    uint32_t length_ = 1;
    uint32_t second_ = 0;
    uint32_t turn_ = 0;
    double spent_ = 0;
    double spent_before_ = 0;
};

/// The length of each source's rounds with which their demands fit in `room`. Those that need less
/// than an equal part run all the time.
std::vector<uint32_t> fit_rounds(const std::vector<double>& demands, double room);

}  // namespace iolens
