// What the other tests need of QEMU.
#include <gtest/gtest.h>

#include "tests/support/shell.h"

namespace iolens::test {
namespace {

// Attaching a program patches the kernel too. If QEMU gives each CPU a thread, about one in 400
// of these switches ends in a panic or a hang.
TEST(Emulator, OneCpuPatchesTheSchedulerWhileAnotherRunsIt) {
    Job switching("taskset -c 1 perf bench sched pipe -l 1000000000");
    for (int round = 0; round < 10; ++round)
        EXPECT_EQ(sh("cd /proc/sys/kernel; taskset -c 0 sh -c "
                     "'for i in $(seq 80); do echo $((i % 2)) >sched_schedstats; done'; "
                     "cat sched_schedstats"),
                  "0\n");
    const std::string switches = sh(fmt::format(
        "sed -n 's/^voluntary_ctxt_switches://p' /proc/{}/status", switching.process().pid()));
    EXPECT_GT(std::stoi(switches), 1000) << switching.err();
}

}  // namespace
}  // namespace iolens::test
