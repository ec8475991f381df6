#pragma once

#include <thread>
#include <vector>

namespace iolens::test {

/// Keeps every CPU from halting, as idle=poll would. A busy hypervisor can take milliseconds to
/// wake a halted CPU, while the waker holds a spinlock: contention that no test has planted.
class AwakeCpus {
  public:
    AwakeCpus();

  private:
    std::vector<std::jthread> spinners_;
};

}  // namespace iolens::test
