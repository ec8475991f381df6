// What happens above the block layer: io_uring, and sleeping.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/planted.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

TEST(Uring, CountsOperationsAndThosePuntedToWorkers) {
    const LoopDisk disk;
    const Daemon daemon("--events uring");
    sh(disk.fio("--ioengine=io_uring --iodepth=4 --number_ios=300 --registerfiles"));
    sh(disk.fio("--ioengine=io_uring --rw=randwrite --number_ios=100 --force_async=2"));

    const Json report = daemon.report("-e uring --sort op,punted");
    EXPECT_TRUE(report["exact"]);
    EXPECT_EQ(sum(report, "count", {{"op", "read"}}), 300);
    EXPECT_EQ(sum(report, "bytes", {{"op", "read"}}), 300 * 4096);
    EXPECT_EQ(row(report, {{"op", "write"}, {"punted", "yes"}})["count"], 50);
    EXPECT_EQ(row(report, {{"op", "write"}, {"punted", "no"}})["count"], 50);
    EXPECT_EQ(share_under(daemon.report("-e uring --sort symbol"), "io_submit_sqes"), 1);
}

TEST(OffCpu, ABlockingSubmitIsReportedWithItsCauseAndItsCalmTwinIsNot) {
    const LoopDisk disk("1G");
    const Filesystem filesystem(disk);
    const std::string file = " --filename=" + filesystem / "file";
    const Daemon daemon("--events block,offcpu");
    const auto blocked_in = [&](const std::string& options) {
        Job fio(
            "fio --output-format=json --thread --name=job --ioengine=libaio --iodepth=16 "
            "--direct=1 --rw=write "
            "--bs=4k --size=8m " +
            options + file);
        EXPECT_EQ(fio.wait().code, 0);
        return fmt::format(" --where pid={}", fio.process().pid());
    };

    // ext4 finishes a write that extends the file before it returns.
    const std::string extending = blocked_in("--fallocate=none --create_on_open=1");
    const std::string query = "-e offcpu --where syscall=io_submit --sort symbol";
    const Json report = daemon.report(query + extending);
    EXPECT_GT(report["count"], 2048 / 4);
    EXPECT_GT(share_under(report, "__iomap_dio_rw"), 0.5);
    EXPECT_GT(share_under(report, "aio_write"), 0.9);
    EXPECT_THAT(daemon.json("latency" + extending)["blocked_submits"].at(0)["cause"],
                testing::Contains("__iomap_dio_rw"));

    const Json calm = daemon.report(query + blocked_in(""));
    EXPECT_LT(calm["count"], 2048 / 100);  // not none: the write that reaches the file's end waits
}

TEST(OffCpu, CoversKernelThreadsButNotIdleSleepers) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk);
    slow.store.slow_down();
    const Daemon daemon("--events offcpu");
    const Cgroup cgroup;
    sh(cgroup.enter() +
       "sleep 0.2; dd if=/dev/zero bs=4k count=100 oflag=sync of=" + filesystem / "file");

    const Json report = daemon.report("-e offcpu --sort comm,syscall");
    // Each write is a commit, which has to wait for a disk that is this slow.
    EXPECT_GE(
        sum(report, "count", {{"comm", "jbd2/" + slow.disk.name() + "-8"}, {"syscall", "kthread"}}),
        100);
    EXPECT_EQ(sum(report, "self", {{"syscall", "clock_nanosleep"}}), 0);
    EXPECT_GT(
        share_under(daemon.report("-e offcpu --where syscall=write --sort symbol" + cgroup.where()),
                    "jbd2_log_wait_commit"),
        0.2);
}

TEST(OffCpu, TimesASleepWithOrWithoutFunctionHooks) {
    for (const std::string flags : {"", " --no-function-hooks"}) {
        const Daemon daemon("--events offcpu --all-sleeps" + flags);
        const Cgroup cgroup;
        sh(cgroup.enter() + "sleep 1.5");
        const Json sleep = row(daemon.report(
            "-e offcpu --where syscall=clock_nanosleep --sort state" + cgroup.where()));
        EXPECT_EQ(sleep["state"], "interruptible");
        EXPECT_NEAR(sleep["self"].get<double>(), 1.5e9, 0.2e9) << flags;
    }
}

}  // namespace
}  // namespace iolens::test
