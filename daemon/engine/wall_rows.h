// The time in `wall` is exact, and samples say what it was spent on.
#pragma once

#include <deque>
#include <random>

#include "bpf/sched_abi.h"
#include "daemon/kernel/probe.h"
#include "lib/profile/profile.h"

namespace iolens {

/// Samples of sleeps that were taken by chance.
struct Clues {
    std::vector<abi::sample_row> rows;
    std::vector<double> weights;

    void add(const abi::sample_row& row) {
        rows.push_back(row);
        weights.push_back(static_cast<double>(row.measure.sum));
    }
};

/// By thread id and state.
using CluesByThread = absl::flat_hash_map<std::pair<uint32_t, uint16_t>, Clues>;

/// What one drain leaves for the next.
struct SleepSharing {
    std::minstd_rand random{std::random_device()()};
    std::deque<CluesByThread> earlier;  // the latest first
};

/// Divides each thread's unsampled sleep among its clues. Without any, it gets the stack of one of
/// a thread of the same name, or else goes by its own clues of the last few drains. No clue is
/// left, and each thread's sums are exact. Adds the totals.
void share_out_sleep(Harvest& harvest, SleepSharing& sharing);

/// Moves the clues and the time that they explain, so that they can wait for the next pass.
void move_clues(Harvest& from, Harvest& to);

/// Divides each thread's running time among its samples of `cpu`. A row that is left without a
/// stack gets a frame that names its wait.
void add_running_stacks(Profile& profile);

}  // namespace iolens
