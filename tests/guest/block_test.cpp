#include <gmock/gmock.h>

#include "tests/support/attribution.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

TEST(NullBlk, TheMedianIsTheCompletionTime) {
    const Daemon daemon("--events block");
    for (const char* iostats : {"1", "0"}) {
        const NullDisk disk(NullDisk::completing_in(40'000));
        disk.set("iostats", iostats);
        sh(disk.fio("--number_ios=50"));
        const Json reads = row(daemon.report("-e block --sort device,op" + disk.where()));
        EXPECT_NEAR(reads["p50"].get<double>(), 40e6, 6e6) << "iostats=" << iostats;
        fmt::print("median of 40 ms with iostats={}: {} ns\n", iostats, reads["p50"].dump());
    }
}

TEST(NullBlk, AttributesSubmittersAtALowRate) {
    expect_70_30_attribution(NullDisk(NullDisk::completing_in(10'000)), 400, "", false);
}

TEST(NullBlk, AttributesSubmittersAtAHighRate) {
    expect_70_30_attribution(NullDisk(NullDisk::completing_in(100)), 120'000,
                             "--ioengine=libaio --iodepth=16", true);
}

TEST(NullBlk, ASlowDiskKeepsItsStacks) {
    expect_stacks_beside_a_saturated_disk(NullDisk(NullDisk::completing_in(2000)),
                                          NullDisk("irqmode=0"));
}

TEST(NullBlk, CountsErrors) {
    const NullDisk disk("memory_backed=1 badblocks=+800-879");
    const Daemon daemon("--events block");
    sh(disk.fio("--rw=read --size=1m --continue_on_error=all"));
    const Json reads = row(daemon.report("-e block --sort device,op" + disk.where()));
    EXPECT_EQ(reads["count"], 256);
    EXPECT_EQ(reads["errors"], 10);
}

class Scsi : public testing::Test {
  protected:
    void misbehave(const std::string& settings) {
        disk.stats();
        ScsiDisk::misbehave(settings);
    }

    void expect_each_request_once(const Daemon& daemon) {
        const DiskStats truth = disk.stats();
        ASSERT_EQ(truth.reads, 100);
        for (const char* keys : {"device", "comm"}) {
            const Json reads = row(daemon.report(
                fmt::format("-e block --where op=read --sort {}{}", keys, disk.where())));
            EXPECT_EQ(reads["count"], 100) << keys;
            EXPECT_EQ(reads["bytes"], truth.read_bytes) << keys;
        }
    }

    /// Runs a command, and returns how often a block tracepoint fired meanwhile.
    static int count_hits(const std::string& tracepoint, const std::string& command) {
        mount_tracefs();
        return std::stoi(sh(fmt::format(R"(
            cd /sys/kernel/tracing; echo >trace; echo 1 >events/block/{0}/enable
            {1} >/dev/null
            echo 0 >events/block/{0}/enable; grep -c {0} trace)",
                                        tracepoint, command)));
    }

    ScsiDisk disk;
};

TEST_F(Scsi, PartialCompletionsAreOneRequest) {
    const Daemon daemon("--events block");
    misbehave("echo 0x100 >opts; echo 3 >every_nth");  // every third transfer is cut to half
    EXPECT_GT(count_hits("block_rq_complete", disk.fio("--bs=64k --number_ios=100")), 120);
    expect_each_request_once(daemon);
}

TEST_F(Scsi, RequeuedRequestsCountOnce) {
    const Daemon daemon("--events block");
    misbehave("echo 0x8000 >opts; echo 5 >every_nth");  // the host is busy for every fifth command
    EXPECT_GT(count_hits("block_rq_requeue", disk.fio("--number_ios=100")), 10);
    expect_each_request_once(daemon);
}

TEST_F(Scsi, APassthroughRequestWithoutAStartTimeIsListedAsStuck) {
    disk.set("iostats", "0");  // as any is from Linux 6.13
    const Daemon daemon("--events block");
    misbehave("echo 1500 >delay");  // jiffies
    const Undo cure("echo 0 >/sys/bus/pseudo/drivers/scsi_debug/delay");
    const Json truth =
        fio_result(sh(disk.fio("--ioengine=sg --direct=0 --size=4k --number_ios=1")))["read"];
    const Json stuck = daemon.json("latency" + disk.where())["stuck"];
    ASSERT_EQ(stuck.size(), 2U) << "fio asks for the capacity, and then reads: " << stuck;
    for (const Json& request : stuck) {
        EXPECT_EQ(request["op"], "passthrough");
        EXPECT_EQ(request["count"], 1);
        EXPECT_NEAR(request["age"].get<double>(), truth["lat_ns"]["max"].get<double>() - 0.5e9,
                    1e9);
    }
}

TEST(NullBlk, AZoneAppendIsAWrite) {
    NullDisk disk("memory_backed=1 zoned=1 zone_size=32");
    const Filesystem filesystem(disk, "btrfs");
    const Daemon daemon("--events block");
    disk.stats();
    sh("dd if=/dev/zero bs=1M count=8 conv=fsync of=" + filesystem / "file");
    const Json report = daemon.report("-e block --sort op" + disk.where());
    EXPECT_EQ(sum(report, "bytes", {{"op", "zone"}}), 0);
    EXPECT_EQ(sum(report, "bytes", {{"op", "write"}}), disk.stats().write_bytes);
}

TEST(Modules, FramesOfAModuleLoadedLaterAreNamed) {
    const Daemon daemon("--events block");
    const LoopDisk disk;
    const Filesystem filesystem(disk);
    sh("dd if=/dev/zero bs=4k count=16 conv=fsync of=" + filesystem / "file");
    const Json report = daemon.report("-e block --where comm=dd --sort dso,symbol");
    EXPECT_EQ(row(report, {{"symbol", "ext4_sync_file"}})["dso"], "[ext4]");
}

}  // namespace
}  // namespace iolens::test
