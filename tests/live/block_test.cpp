#include <gmock/gmock.h>

#include "tests/support/attribution.h"
#include "tests/support/daemon.h"
#include "tests/support/stages.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

const Json kRead{{"op", "read"}};
const Json kWrite{{"op", "write"}};
const Json kFlush{{"op", "flush"}};

Json totals(const Daemon& daemon, const Disk& disk) {
    return daemon.report("-e block --sort device,op" + disk.where());
}

/// The same rows from samples, which at these rates are every request.
Json sampled(const Daemon& daemon, const Disk& disk) {
    return daemon.report("-e block --sort op,comm" + disk.where());
}

TEST(Block, CountsEveryReadAcrossIntervals) {
    LoopDisk disk;
    const Daemon daemon("--events block --interval 200ms --drain-period 50ms");
    Witness witness(disk);
    const int requests = in_guest() ? 10'000 : 400'000;
    const Json job = fio_result(sh(disk.fio(
        fmt::format("--ioengine=libaio --iodepth=32 --numjobs=2 --io_size={}k", 2 * requests))));

    const DiskStats truth = disk.stats();
    const Json report = totals(daemon, disk);
    const Json reads = row(report, kRead);
    EXPECT_TRUE(report["exact"]) << report;
    EXPECT_EQ(truth.reads + truth.read_merges, requests);
    const double unseen = witness.unseen_reads();
    EXPECT_EQ(reads["count"], truth.reads - unseen);
    EXPECT_NEAR(reads["bytes"].get<double>(), truth.read_bytes - 4096 * unseen,
                unseen > 0 ? 4096 * truth.read_merges : 0);
    EXPECT_EQ(reads["errors"], 0);
    EXPECT_NEAR(reads["self"].get<double>() / 1e6, truth.read_ms, 0.1 * truth.read_ms);
    EXPECT_GT(job["job_runtime"], 2 * 2 * 200) << "two jobs, each across two intervals";
}

TEST(Block, FollowsMergesUnderEverySchedulerWithAndWithoutIostats) {
    if (in_guest()) sh("modprobe -a bfq kyber-iosched");
    LoopDisk disk;
    const Daemon daemon("--events block --stack-rate 5000");
    double requests = 0;
    double bytes = 0;
    for (const std::string& scheduler : disk.schedulers()) {
        disk.set("scheduler", scheduler);
        // A batch that covers a small range in random order merges in front, behind and in between.
        sh(disk.fio(
            "--ioengine=libaio --iodepth=32 --iodepth_batch=32 --iodepth_batch_complete=32 "
            "--size=128k --loops=10 --norandommap=0"));
        const DiskStats truth = disk.stats();
        ASSERT_GT(truth.read_merges, 0) << scheduler;
        requests += truth.reads;
        bytes += truth.read_bytes;

        disk.set("iostats", "0");
        sh(disk.fio("--number_ios=50"));
        ASSERT_EQ(disk.stats().reads, 0);
        disk.set("iostats", "1");
        requests += 50;
        bytes += 50 * 4096;

        for (const Json& report : {totals(daemon, disk), sampled(daemon, disk)}) {
            EXPECT_EQ(sum(report, "count", kRead), requests) << scheduler;
            EXPECT_EQ(sum(report, "bytes", kRead), bytes) << scheduler;
            EXPECT_FALSE(report["losses"].contains("untimed")) << scheduler;
            EXPECT_LT(row(report, kRead)["max"], report["covered_ns"]) << scheduler;
        }
    }
}

TEST(Block, CountsEachPieceOfASplit) {
    LoopDisk disk;
    disk.set("max_sectors_kb", "16");
    const Daemon daemon("--events block");
    sh(disk.fio("--bs=128k --number_ios=20"));
    EXPECT_EQ(disk.stats().reads, 160);
    EXPECT_EQ(row(totals(daemon, disk))["count"], 160);
    EXPECT_EQ(row(sampled(daemon, disk))["count"], 160);
}

TEST(Block, CountsWritesOnceAndFlushesAsTheDeviceSeesThem) {
    LoopDisk disk;
    const Daemon daemon("--events block");
    // fsync sends an empty write; O_SYNC a FUA write, which becomes a write and a flush.
    sh(disk.fio("--rw=randwrite --number_ios=60 --fsync=1"));
    sh(disk.fio("--rw=randwrite --number_ios=40 --sync=1"));
    sh("blkdiscard -l 1M " + disk.path());

    const DiskStats truth = disk.stats();
    const Json report = totals(daemon, disk);
    EXPECT_EQ(row(report, kWrite)["count"], 100);
    EXPECT_EQ(row(report, kWrite)["bytes"], truth.write_bytes);
    EXPECT_GE(truth.flushes, 99);
    EXPECT_EQ(row(report, kFlush)["count"], truth.flushes);
    EXPECT_EQ(row(report, {{"op", "discard"}})["count"], truth.discards);
    const Json submitted = sampled(daemon, disk);
    EXPECT_EQ(row(submitted, kWrite)["count"], 100);
    EXPECT_EQ(row(submitted, kWrite)["bytes"], truth.write_bytes);
    EXPECT_EQ(row(submitted, kFlush)["comm"], "fio");
}

TEST(Block, NamesDevicesThatCameAndWent) {
    const Daemon daemon("--events block");
    std::string name;
    for (int round = 0; round < 3; ++round) {
        const LoopDisk disk;
        name = disk.name();
        sh("dd iflag=direct bs=4k count=10 of=/dev/null if=" + disk.path());
    }
    EXPECT_EQ(row(daemon.report("-e block --sort device,comm"),
                  {{"device", name}, {"comm", "dd"}})["count"],
              30);
}

TEST(Block, StacksRunFromTheBlockLayerToTheProgram) {
    const LoopDisk disk;
    const Daemon daemon("--events block");
    sh(disk.fio("--rate_iops=100 --time_based --runtime=3"));

    const Json leaves = daemon.report("-e block --no-children --sort symbol" + disk.where());
    EXPECT_EQ(row(leaves)["symbol"], "blk_mq_submit_bio");
    const Json report = daemon.report("-e block --sort dso,symbol" + disk.where());
    EXPECT_EQ(share_under(report, "__x64_sys_pread64"), 1);
    EXPECT_GT(sum(report, "children", {{"dso", "libc.so.6"}}), 0.9 * report["total"].get<double>());
    EXPECT_THAT(report.dump(),
                testing::ContainsRegex("\"libc.so.6\",[^}]*\"symbol\":\"[_a-z]*pread"));
}

TEST(Block, LabelsTheSubmittersCgroup) {
    const LoopDisk disk;
    const Daemon daemon("--events block");
    const Cgroup cgroup;
    sh(cgroup.enter() + disk.fio("--number_ios=10"));
    EXPECT_EQ(row(daemon.report("-e block --sort cgroup" + disk.where()))["cgroup"], cgroup.name());
}

TEST(HostBlock, AttributesSubmittersAtAHighRate) {
    expect_70_30_attribution(LoopDisk(), 1'500'000, "--ioengine=libaio --iodepth=32", true);
}

TEST(HostBlock, ASlowDiskKeepsItsStacks) {
    expect_stacks_beside_a_saturated_disk(LoopDisk(), LoopDisk());
}

}  // namespace
}  // namespace iolens::test
