#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

TEST(Stages, ADepthAboveTheTagCountIsATagWait) {
    const Daemon daemon("--events block,block.stage");
    // In batches, or the loop's worker could keep up by preempting each submission.
    const std::string load =
        "--ioengine=libaio --iodepth=64 --iodepth_batch=32 --iodepth_low=16 --bs=64k --time_based "
        "--runtime=2";
    const LoopDisk loop, calm;
    // Under emulation, fio would spend most of a loop device's short waits on its way in and out.
    std::optional<NullDisk> slow;
    if (in_guest()) slow.emplace(NullDisk::completing_in(20000));
    const Disk& starved = slow ? static_cast<const Disk&>(*slow) : loop;
    starved.set("scheduler", "none");
    starved.set("nr_requests", "4");
    const Json truth = fio_result(sh(starved.fio(load)));
    sh(calm.fio(load));

    // When it is not running, fio waits for a tag: it never has enough in flight to wait for those.
    const double stopped =
        truth["job_runtime"].get<double>() * 1e6 *
        (1 - (truth["usr_cpu"].get<double>() + truth["sys_cpu"].get<double>()) / 100);
    EXPECT_NEAR(stage_time(daemon, starved, "tag") / stopped, 0.9, 0.35);
    EXPECT_EQ(stage_time(daemon, starved, "throttle"), 0);
    EXPECT_EQ(stage_time(daemon, calm, "tag"), 0);
    EXPECT_GT(share_under(
                  daemon.report("-e block.stage --where stage=tag --sort symbol" + starved.where()),
                  "io_submit_one"),
              0.99);
}

TEST(Stages, ACgroupLimitIsThrottleTime) {
    const LoopDisk disk;
    const Daemon daemon("--events block,block.stage --drain-period 100ms");
    const Cgroup limited;
    limited.limit_reads(disk, 50);
    const Json reads =
        fio_result(sh(limited.enter() + disk.fio("--time_based --runtime=4")))["read"];

    const double waited = reads["total_ios"].get<double>() * reads["lat_ns"]["mean"].get<double>();
    const double in_requests = daemon.report("-e block --sort device" + disk.where())["total"];
    EXPECT_NEAR(stage_time(daemon, disk, "throttle"), waited - in_requests, 0.15 * waited);
    EXPECT_GT(stage_time(daemon, disk, "throttle"), 0.7 * waited);
    EXPECT_EQ(stage_time(daemon, disk, "tag"), 0);
    if (in_guest())  // a worker resubmits the bio, but it stays the reader's
        EXPECT_EQ(row(daemon.report("-e block --sort comm" + disk.where()))["comm"], "fio");
}

TEST(Stages, CountsSizesMergesAndSplits) {
    LoopDisk disk;
    disk.set("max_sectors_kb", "64");
    const Daemon daemon("--events block,block.stage");
    sh(disk.fio("--bs=128k --number_ios=20"));
    sh(
        disk.fio("--rw=write --ioengine=libaio --iodepth=16 --iodepth_batch=16 "
                 "--iodepth_batch_complete=16 --size=1m"));

    const DiskStats truth = disk.stats();
    const Json actions = daemon.report("-e block.action --sort op,action" + disk.where());
    EXPECT_EQ(row(actions, {{"op", "read"}, {"action", "split"}})["count"], 20);
    EXPECT_EQ(row(actions, {{"op", "write"}, {"action", "merge"}})["count"], truth.write_merges);
    const Json sizes = daemon.report("-e block.size --sort op" + disk.where());
    EXPECT_EQ(row(sizes, {{"op", "read"}})["max"], 65536);
    EXPECT_EQ(row(sizes, {{"op", "write"}})["self"], truth.write_bytes);
}

TEST(Stuck, AHungDiskIsListedAndThenHasItsTrueLatency) {
    const LoopDisk lower;
    const Filesystem filesystem(lower);
    const LoopDisk disk("16M", filesystem / "image");
    const Daemon daemon("--events block");
    expect_hang_is_listed(daemon, disk, "fsfreeze -f " + filesystem.path(),
                          "fsfreeze -u " + filesystem.path());
}

TEST(Stuck, ABusyDiskHasNone) {
    const LoopDisk disk;
    const Daemon daemon("--events block --drain-period 50ms");
    sh(disk.fio("--ioengine=libaio --iodepth=64 --time_based --runtime=3"));
    EXPECT_THAT(daemon.json("latency" + disk.where())["stuck"], testing::IsEmpty());
}

}  // namespace
}  // namespace iolens::test
