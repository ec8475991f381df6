// The time in `wall` is exact, and samples say what it was spent on.
#pragma once

#include <random>

#include "bpf/sched_abi.h"
#include "daemon/kernel/probe.h"
#include "lib/profile/profile.h"

namespace iolens {

/// Divides each thread's unsampled sleep among its clues, or else gives it the stack of one of a
/// thread of the same name. No clue is left, and each thread's sums are exact. Adds the totals.
void share_out_sleep(Harvest& harvest, std::minstd_rand& random);

/// Moves the clues and the time that they explain, so that they can wait for the next pass.
void move_clues(Harvest& from, Harvest& to);

/// Divides each thread's running time among its samples of `cpu`. A row that is left without a
/// stack gets a frame that names its wait.
void add_running_stacks(Profile& profile);

}  // namespace iolens
