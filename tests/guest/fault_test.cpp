// The system changes under the daemon. scripts/guest fails if the kernel logs a fault.
#include <gmock/gmock.h>

#include "tests/support/stages.h"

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
    expect_reads(daemon, disk, disk.stats().reads);
}

TEST(Faults, InATightMemoryCgroupItGoesOnCounting) {
    const NullDisk disk;
    const Cgroup cgroup;
    const std::string memory = "/sys/fs/cgroup" + cgroup.name() + "/memory.";
    const Daemon daemon("--events cpu,block", "sh -c '" + cgroup.enter() + "exec \"$@\"' sh");
    // The limit is what it has now, so all that it needs from here on must be reclaimed first.
    sh(fmt::format("echo 0 >{0}swap.max || true; cat {0}current >{0}high", memory));
    sh(fmt::format("echo $(($(cat {0}high) + 16000000)) >{0}max", memory));
    sh("maze 2000 " + disk.path());
    expect_reads(daemon, disk, 2000);
    sh(daemon.cli("report -e block"));
    EXPECT_THAT(sh("cat " + memory + "events"),
                testing::AllOf(testing::Not(HasSubstr("high 0")), HasSubstr("oom_kill 0")));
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
