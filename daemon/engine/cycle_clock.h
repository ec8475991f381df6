#pragma once

#include "lib/profile/profile.h"

namespace iolens {

/// Tells what time samples of cycles stand for. The time between samples does not, since a halted
/// CPU counts no cycles, and neither does the nominal clock rate. So the cycles of tasks are set
/// against the CPU time that the kernel has charged to tasks, over the last ten seconds or so.
class CycleClock {
  public:
    explicit CycleClock(Duration charged) : charged_(charged) {}

    /// Gives one drain's rows their time. `charged` is a running total, as from time_of_tasks().
    void add_time(Table& table, const Dictionary& dictionary, Duration charged);

  private:
    Duration charged_;
    double nanoseconds_ = 0;
    double cycles_ = 0;
};

/// The user, nice and system time in the text of /proc/stat.
Duration time_of_tasks(const std::string& stat);

}  // namespace iolens
