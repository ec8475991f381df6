// Other people's tracers.
#pragma once

#include "tests/support/disks.h"

namespace iolens::test {

/// Returns once it has written something, by when it is attached.
std::unique_ptr<Job> start_tracer(const std::string& command);

/// A sandbox's kernel can keep from every tracer, uncounted, the completions that interrupt the
/// sandbox's own processes. biolatency tells how many those were. The guests are allowed none.
class Witness {
  public:
    explicit Witness(const Disk& disk);

    /// Once, after the last read: those that diskstats counted and biolatency was not shown.
    double unseen_reads();

  private:
    Disk disk_;
    std::unique_ptr<Job> biolatency_;
};

}  // namespace iolens::test
