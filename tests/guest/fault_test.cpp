// The system changes under the daemon. scripts/guest fails if the kernel logs a fault.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(Faults, CpusDisksSchedulersAndModulesComeAndGoUnderLoad) {
    NullDisk disk;
    Daemon daemon("");
    Job load(disk.fio("--ioengine=libaio --iodepth=8 --rate_iops=200 --time_based --runtime=600"));
    await("the load",
          [&] { return daemon.report("-e block --sort op" + disk.where())["count"] > 0; });

    for (const char* scheduler : {"mq-deadline", "none"}) {
        disk.set("scheduler", scheduler);
        disk.set("nr_requests", "8");
    }
    sh(
        fmt::format("modprobe dm-delay; dmsetup create old --table '0 65536 delay {} 0 1'; dmsetup "
                    "rename old new; dmsetup remove new; modprobe -r dm-delay",
                    NullDisk().path()));
    // Both within one drain, so that the list of CPUs looks the same.
    daemon.job().process().signal(SIGSTOP);
    sh("cd /sys/devices/system/cpu/cpu1; echo 0 >online; echo 1 >online");
    daemon.job().process().signal(SIGCONT);
    sh(daemon.cli("report -e cpu"));
    sh("taskset -c 1 burn 2");
    EXPECT_GT(daemon.report("-e cpu --sort comm --where comm=burn")["samples"], 20);

    load.process().signal(SIGTERM);
    load.wait();
    const Json reads = daemon.report("-e block --sort op" + disk.where());
    const double missed = reads["exact"] ? 0 : reads["losses"]["recursion"].get<double>();
    EXPECT_NEAR(reads["count"].get<double>(), disk.stats().reads, missed);
}

TEST(Faults, WithoutKernelAddressesOrCapabilitiesItCountsAndSaysWhatIsMissing) {
    const NullDisk disk;
    const Undo restore("sysctl kernel.kptr_restrict=0");
    sh("sysctl kernel.kptr_restrict=2 kernel.perf_event_paranoid=3");
    const Daemon daemon("--events cpu,block", "setpriv --bounding-set -all,+bpf,+perfmon");
    sh(disk.fio("--number_ios=100"));
    EXPECT_EQ(daemon.report("-e block --sort op" + disk.where())["count"], 100);
    for (const char* cure : {"CAP_SYS_ADMIN", "kptr_restrict", "CAP_SYS_PTRACE"})
        EXPECT_THAT(sh(daemon.cli("status")), HasSubstr(cure));
    EXPECT_THAT(attempt("setpriv --bounding-set -all,+bpf iolensd").err,
                HasSubstr("needs CAP_PERFMON"));
}

}  // namespace
}  // namespace iolens::test
