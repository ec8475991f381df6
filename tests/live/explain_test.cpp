#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/incidents.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

using testing::IsEmpty;

const std::string kFio = "fio --thread --time_based --runtime=2 --bs=4k ";

class HostExplain : public testing::Test {
  protected:
    std::vector<std::string> causes(const std::string& script) const {
        return causes_during(daemon, script);
    }
    std::string first(const std::string& script) const {
        const std::vector<std::string> found = causes(script);
        return found.empty() ? "nothing" : found.front();
    }

    std::string deep_reads(const std::string& options = "") const {
        return scene.disk.fio(
            "--time_based --runtime=2 --size=256m --ioengine=libaio --iodepth=64 --bs=64k " +
            options);
    }
    std::string syncing(const std::string& options) const {
        return kFio + "--name=f --directory=" + scene.filesystem.path() +
               " --filename_format='f$jobnum' --numjobs=8 --rw=write --size=16m " + options;
    }

    Contention scene;
    Daemon daemon{"--interval 200ms --frequency 199"};
};

TEST_F(HostExplain, AnIdleHostHasNothingWrong) {
    EXPECT_THAT(causes("sleep 1"), IsEmpty());
    EXPECT_THAT(sh(daemon.cli("explain --since 1s")), testing::HasSubstr("Nothing is wrong"));
}

TEST_F(HostExplain, ConditionsThatMatchNothingAreNoCleanBill) {
    EXPECT_THAT(attempt(daemon.cli("explain --where comm=nosuch")).err,
                testing::HasSubstr("matches --where"));
}

TEST_F(HostExplain, AHostThatMeasuresLessDoesNotChangeAnothersNumbers) {
    const Daemon other("--events block --interval 200ms");
    sh("convoy shared 2");
    const auto cost = [&](const std::string& flags) {
        return daemon.json("explain --since 1h" + flags)["findings"].at(0)["cost"].get<double>();
    };
    const std::string until =
        " --until " + daemon.json("status")["durable_until"].get<std::string>();
    EXPECT_NEAR(cost(until + " --host " + other.address()) / cost(until), 1, 0.2);
}

TEST_F(HostExplain, InodeLock) {
    EXPECT_THAT(causes(scene.inode_load("two", 2)), IsEmpty());
    EXPECT_EQ(first(scene.inode_load("one", 2)), "inode-lock");
}

TEST_F(HostExplain, SharedAioContext) {
    EXPECT_THAT(causes(scene.aio_load("private", 2)), IsEmpty());
    EXPECT_EQ(first(scene.aio_load("shared", 2)), "lock-contention");
}

TEST_F(HostExplain, UserLock) {
    EXPECT_THAT(causes("convoy private 2"), IsEmpty());
    EXPECT_EQ(first("convoy shared 2"), "user-lock");
}

TEST_F(HostExplain, BlockingSubmit) {
    const std::string writes = kFio + "--name=d --iodepth=16 --rw=write --filename=";
    EXPECT_THAT(
        causes(writes + scene.filesystem / "one" + " --ioengine=libaio --direct=1 --size=64m"),
        IsEmpty());
    EXPECT_EQ(first(writes + scene.filesystem / "new" +
                    " --ioengine=libaio --direct=1 --size=1g --fallocate=none --create_on_open=1"),
              "blocking-submit");
    EXPECT_EQ(
        first(writes + scene.filesystem / "two" + " --ioengine=io_uring --size=64m --invalidate=0"),
        "blocking-submit");
}

TEST_F(HostExplain, TagsAloneAndBesideAnotherIncident) {
    EXPECT_THAT(causes(deep_reads()), IsEmpty());
    scene.disk.set("nr_requests", "4");
    EXPECT_EQ(first(deep_reads()), "tag-exhaustion");
    EXPECT_THAT(causes("convoy shared 2 & " + deep_reads() + "; wait"),
                testing::IsSupersetOf({"tag-exhaustion", "user-lock"}));
}

TEST_F(HostExplain, JournalWait) {
    EXPECT_EQ(first(syncing("--fallocate=none --create_on_open=1 --fsync=1")), "journal-wait");
    sh(fmt::format(
        "cd {}; for i in 0 1 2 3 4 5 6 7; do head -c 16M /dev/zero >f$i; done; sync -f .",
        scene.filesystem.path()));
    EXPECT_THAT(causes(syncing("--fdatasync=1")), IsEmpty());
}

TEST_F(HostExplain, CgroupLimit) {
    const Cgroup cgroup;
    const std::string reads =
        cgroup.enter() + kFio +
        "--name=r --direct=1 --rw=randread --size=64m --filename=" + scene.filesystem / "one";
    EXPECT_THAT(causes(reads), IsEmpty());
    cgroup.limit_reads(scene.disk, 200);
    EXPECT_EQ(first(reads), "io-throttled");
    const Json task = row(daemon.report("-e offcpu --where comm=fio --sort cgroup"));
    for (const std::string& where :
         {std::string("comm=fio"), "cgroup=" + task["cgroup"].get<std::string>()})
        EXPECT_THAT(causes_during(daemon, reads, "--where " + where),
                    testing::Contains("io-throttled"))
            << where;
}

TEST_F(HostExplain, WritebackThrottlingIsNoCgroupsLimit) {
    scene.disk.set("wbt_lat_usec", "1");
    scene.disk.set("max_sectors_kb", "16");
    const std::vector<std::string> found =
        causes(kFio + "--name=w --rw=write --bs=1m --size=64m --fsync=64 --filename=" +
               scene.filesystem / "one");
    EXPECT_THAT(found, testing::Contains("writeback-throttled"));
    EXPECT_THAT(found, testing::Not(testing::Contains("io-throttled")));
    EXPECT_EQ(row(daemon.report("-e block.stage --where stage=throttle --sort by" +
                                scene.disk.where()))["by"],
              "wbt");
}

TEST_F(HostExplain, AnFsyncThroughIoUringWaitsForTheJournal) {
    EXPECT_THAT(
        causes_during(daemon,
                      syncing("--ioengine=io_uring --fallocate=none --create_on_open=1 --fsync=1"),
                      "--where comm=fio"),
        testing::Contains("journal-wait"));
    const Json waits = daemon.report(
        "-e offcpu --where symbol=ext4_sync_file --where syscall=kthread --sort kind");
    EXPECT_EQ(row(waits)["kind"], "io-worker");
}

TEST_F(HostExplain, DirtyThrottling) {
    sh(fmt::format("cd /sys/block/{}/bdi; echo 1 >strict_limit; echo 1 >max_ratio_fine",
                   scene.disk.name()));
    EXPECT_EQ(first(kFio +
                    "--name=w --rw=write --size=1g --bs=1m --filename=" + scene.filesystem / "big"),
              "dirty-throttling");
}

TEST_F(HostExplain, NoisyNeighbour) {
    const std::string victim = scene.disk.fio("--time_based --runtime=2");
    EXPECT_THAT(causes(victim + " & " + victim + "; wait"), IsEmpty());
    EXPECT_EQ(first(victim + " & " + deep_reads("--bs=512k --iodepth=32") + "; wait"),
              "noisy-neighbour");
}

TEST_F(HostExplain, HungDevice) {
    const LoopDisk upper("64M", scene.filesystem / "image");
    const Undo thaw("fsfreeze -u " + scene.filesystem.path());
    EXPECT_EQ(first(fmt::format("fsfreeze -f {0}; {1} & sleep 3; fsfreeze -u {0}; wait",
                                scene.filesystem.path(), upper.fio("--rw=write --number_ios=1"))),
              "stuck-io");
}

}  // namespace
}  // namespace iolens::test
