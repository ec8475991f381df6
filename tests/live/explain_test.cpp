#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/incidents.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

const std::string kBriefFio = "fio --thread --time_based --runtime=2 --bs=4k ";

class HostExplain : public testing::Test {
  protected:
    Verdict during(const std::string& script) const {
        return explain_during(daemon, cgroup, script);
    }

    std::string deep_reads(const std::string& options = "") const {
        return scene.disk.fio(
            "--time_based --runtime=2 --size=256m --ioengine=libaio --iodepth=64 --bs=64k " +
            options);
    }
    std::string syncing(const std::string& options) const {
        return kBriefFio + "--name=f --directory=" + scene.filesystem.path() +
               " --filename_format='f$jobnum' --numjobs=8 --rw=write --size=16m " + options;
    }
    Incident as_the_convoy_timed_it() const {
        const double waited = std::stod(sh("cat " + directory / "waited"));
        return {"user-lock", "convoy", "", 0.75 * waited, 1.15 * waited};
    }

    TempDir directory;
    std::string convoy = "convoy shared 2 >" + directory / "waited";
    Contention scene;
    Cgroup cgroup;
    Daemon daemon{"--interval 200ms --frequency 199"};
};

TEST_F(HostExplain, ALightLoadHasNothingWrong) {
    EXPECT_THAT(during(kFirstOnCpu + scene.disk.fio("--rate_iops=100 --number_ios=100")),
                is_calm());
    EXPECT_THAT(sh(daemon.cli("explain" + cgroup.where())), testing::HasSubstr("Nothing is wrong"));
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
    EXPECT_THAT(during(scene.inode_load("two", 2)), is_calm());
    EXPECT_THAT(during(scene.inode_load("one", 2)),
                leads_with({"inode-lock", "fio", "fio", 1, all_the_time(3, 2)}));
}

TEST_F(HostExplain, SharedAioContext) {
    // Threads contend for a spinlock only while they run at the same time.
    EXPECT_THAT(during(kFirstOnCpu + scene.aio_load("private", 2)), is_calm());
    EXPECT_THAT(during(kFirstOnCpu + scene.aio_load("shared", 2)),
                leads_with({"lock-contention", "aio_ring", "", 0.08, all_the_time(2, 2)}));
}

TEST_F(HostExplain, UserLock) {
    EXPECT_THAT(during("convoy private 2"), is_calm());
    const Verdict verdict = during(convoy);
    EXPECT_THAT(verdict, leads_with(as_the_convoy_timed_it()));
    EXPECT_EQ(verdict.main_wait(), "locks");
}

TEST_F(HostExplain, BlockingSubmit) {
    const std::string writes = kBriefFio + "--name=d --iodepth=16 --rw=write --filename=";
    EXPECT_THAT(
        during(writes + scene.filesystem / "one" + " --ioengine=libaio --direct=1 --size=64m"),
        is_calm());
    EXPECT_THAT(
        during(writes + scene.filesystem / "new" +
               " --ioengine=libaio --direct=1 --size=1g --fallocate=none --create_on_open=1"),
        leads_with({"blocking-submit", "fio", "", 0.4, all_the_time(1, 2)}));
    EXPECT_THAT(during(writes + scene.filesystem / "two" +
                       " --ioengine=io_uring --size=64m --invalidate=0"),
                leads_with({"blocking-submit", "fio", "", 0.2, all_the_time(2, 2)}));
}

TEST_F(HostExplain, TagsAloneAndBesideAnotherIncident) {
    EXPECT_THAT(during(deep_reads()), is_calm());
    scene.disk.set("nr_requests", "4");
    const Incident starved{"tag-exhaustion", "fio", "fio", 0.3, all_the_time(1, 2)};
    const Verdict alone = during(deep_reads());
    EXPECT_THAT(alone, leads_with(starved));
    EXPECT_EQ(alone.main_wait(), "queue");
    const Verdict both = during(convoy + " & " + deep_reads() + "; wait");
    EXPECT_THAT(both, testing::AllOf(has(starved), has(as_the_convoy_timed_it())));
}

TEST_F(HostExplain, JournalWait) {
    EXPECT_THAT(during(syncing("--fallocate=none --create_on_open=1 --fsync=1")),
                leads_with({"journal-wait", "fio", "", 2, all_the_time(8, 2)}));
    sh(fmt::format(
        "cd {}; for i in 0 1 2 3 4 5 6 7; do head -c 16M /dev/zero >f$i; done; sync -f .",
        scene.filesystem.path()));
    const Verdict overwriting = during(syncing("--fdatasync=1"));
    EXPECT_THAT(overwriting, is_calm());
    EXPECT_EQ(overwriting.main_wait(), "device");
}

TEST_F(HostExplain, CgroupLimit) {
    const std::string reads =
        kBriefFio +
        "--name=r --direct=1 --rw=randread --size=64m --filename=" + scene.filesystem / "one";
    EXPECT_THAT(during(reads), is_calm());
    cgroup.limit_reads(scene.disk, 200);
    const Incident limited{"io-throttled", "fio", "", 1.5, all_the_time(1, 2)};
    EXPECT_THAT(during(reads), leads_with(limited));
    EXPECT_THAT(explain_during(daemon, cgroup.enter() + reads, " --where comm=fio"), has(limited));
}

TEST_F(HostExplain, WritebackThrottlingIsNoCgroupsLimit) {
    scene.disk.set("wbt_lat_usec", "1");
    scene.disk.set("max_sectors_kb", "16");
    const Verdict verdict =
        during(kBriefFio + "--name=w --rw=write --bs=1m --size=64m --fsync=64 --filename=" +
               scene.filesystem / "one");
    EXPECT_THAT(verdict, has({"writeback-throttled", "fio", "", 0.3, all_the_time(1, 2)}));
    EXPECT_THAT(verdict.causes(), testing::Not(testing::Contains("io-throttled")));
    EXPECT_EQ(row(daemon.report("-e block.stage --where stage=throttle --sort by" +
                                scene.disk.where()))["by"],
              "wbt");
}

TEST_F(HostExplain, AnFsyncThroughIoUringWaitsForTheJournal) {
    const Verdict verdict = explain_during(
        daemon,
        cgroup.enter() +
            syncing("--ioengine=io_uring --fallocate=none --create_on_open=1 --fsync=1"),
        " --where comm=fio");
    EXPECT_THAT(verdict, has({"journal-wait", "fio", "", 2, all_the_time(8, 2)}));
    EXPECT_THAT(verdict.time.at("journal"),
                testing::AllOf(testing::Gt(2), testing::Lt(all_the_time(8, 2))));
    const Json waits = daemon.report(
        "-e offcpu --where symbol=ext4_sync_file --where syscall=kthread --sort kind" +
        cgroup.where());
    EXPECT_EQ(row(waits)["kind"], "io-worker");
}

TEST_F(HostExplain, DirtyThrottling) {
    sh(fmt::format("cd /sys/block/{}/bdi; echo 1 >strict_limit; echo 1 >max_ratio_fine",
                   scene.disk.name()));
    const Verdict verdict = during(
        kBriefFio + "--name=w --rw=write --size=1g --bs=1m --filename=" + scene.filesystem / "big");
    EXPECT_THAT(verdict, leads_with({"dirty-throttling", "fio", "", 1, all_the_time(1, 2)}));
    EXPECT_EQ(verdict.main_wait(), "throttle");
}

TEST_F(HostExplain, NoisyNeighbour) {
    const std::string victim = scene.disk.fio("--time_based --runtime=2");
    EXPECT_THAT(during(victim + " & " + victim + "; wait"), is_calm());
    sh("ln -s \"$(command -v fio)\" " + directory / "backup");
    // Its queue must take far longer than the time slice for which busy CPUs delay any request.
    const std::string backup = directory / "backup" + deep_reads("--bs=1m --iodepth=48").substr(3);
    // In one cgroup, since a loop device has a worker for each.
    EXPECT_THAT(during(backup + " & " + victim + "; wait"),
                leads_with({"noisy-neighbour", "fio", "backup", 0.6, all_the_time(1, 2)}));
}

TEST_F(HostExplain, HungDevice) {
    const LoopDisk upper("64M", scene.filesystem / "image");
    const Undo thaw("fsfreeze -u " + scene.filesystem.path());
    EXPECT_THAT(
        during(fmt::format("fsfreeze -f {0}; {1} & sleep 3; fsfreeze -u {0}; wait",
                           scene.filesystem.path(), upper.fio("--rw=write --number_ios=1"))),
        leads_with({"stuck-io", "fio", "", 1.5, all_the_time(1, 3)}));
}

}  // namespace
}  // namespace iolens::test
