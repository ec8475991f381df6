// Incidents that only the threads' own time shows, with their roots.
#include <gmock/gmock.h>

#include "tests/support/incidents.h"
#include "tests/support/planted.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

class HostStalls : public testing::Test {
  protected:
    Verdict during(const std::string& script) const {
        return explain_during(daemon, cgroup, script);
    }

    SlowDisk slow;
    Filesystem filesystem{slow.disk};
    Cgroup cgroup;
    Daemon daemon{"--interval 500ms"};
};

TEST_F(HostStalls, AFileLockAFuseServerAndACpuQuota) {
    const std::string lock = "flock " + filesystem / "session";
    const Job holder(lock + " sleep 2.5");
    await("the lock", [&] { return attempt("flock -n " + filesystem / "session true").code != 0; });
    EXPECT_THAT(during(lock + " true"), leads_with({"file-lock", "flock", "flock", 1, 2.5}));

    slow.store.slow_down();
    EXPECT_THAT(during("planted read 1 " + slow.store.file()),
                leads_with({"fuse-wait", "planted", "slow_fuse", 0.7, 1.2}));

    cgroup.limit("cpu", "echo 10000 >cpu.cfs_quota_us", "echo 10000 >cpu.max");
    // Its other threads can wait for the quota beside the one that spins.
    EXPECT_THAT(during("planted spin 1.5"),
                leads_with({"cpu-throttled", "planted", "", 1.1, 2 * 1.5}));
}

TEST_F(HostStalls, AFreezeIsFoundAndAlertedWhileItLasts) {
    sh("fsfreeze -f " + filesystem.path());
    const Job writer(fmt::format("sh -c '{}exec mkdir {}'", cgroup.enter(), filesystem / "new"));
    const Undo thaw("fsfreeze -u " + filesystem.path());
    const std::string alerts = "alerts --where rule=stall --where wait=frozen";
    await("the alert", [&] { return !daemon.json(alerts)["alerts"].empty(); });
    EXPECT_THAT(sh(daemon.cli(alerts)), HasSubstr("for a frozen file system"));
    const Json finding = daemon.json("explain --since 2s" + cgroup.where())["findings"].at(0);
    EXPECT_EQ(finding["cause"], "fs-frozen");
    EXPECT_EQ(finding["ongoing"], true);
    EXPECT_EQ(finding["sufferers"].at(0)["cgroup"], cgroup.name());
    EXPECT_NEAR(finding["cost"].get<double>(), 1e9, 0.1e9);
}

TEST_F(HostStalls, SyncsBehindWritebackBlameWhoeverDirtiedThePages) {
    slow.store.slow_down();
    const std::string commits =
        "fio --thread --name=wal --time_based --runtime=2 --rw=write --bs=2k --size=1m "
        "--fallocate=none --fdatasync=1 --thinktime=100ms --filename=" +
        filesystem / "wal";
    const Verdict alone = during(commits);
    EXPECT_THAT(alone.findings, testing::Each(testing::Field(&Verdict::Finding::culprit, "")));
    // In one cgroup, since a loop device has a worker for each. A kernel worker does the writing.
    const Verdict behind =
        explain_during(daemon,
                       fmt::format("dd if=/dev/zero bs=1M count=48 of={}; sync -f {} & {}; wait",
                                   filesystem / "dump", filesystem.path(), commits),
                       " --where comm=fio");
    EXPECT_THAT(behind, testing::AnyOf(leads_with({"journal-wait", "fio", "dd", 1, 4}),
                                       leads_with({"sync-wait", "fio", "dd", 1, 4})));
}

TEST_F(HostStalls, ADeviceThatSlowsDownIsNotPutOnANeighbourThatWasThere) {
    const TempDir directory;
    sh("ln -s \"$(command -v fio)\" " + directory / "backup");
    const std::string steady = slow.disk.fio("--time_based --runtime=120 ");
    const Job backup(directory / "backup" + steady.substr(3) +
                     "--ioengine=libaio --iodepth=8 --rate_iops=1000");
    const Job reader(steady + "--rate_iops=200");
    await_intervals(daemon, 6);
    EXPECT_THAT(explain_during(daemon, fmt::format("kill -USR1 {}; sleep 2", slow.store.server()),
                               " --where comm=fio" + slow.disk.where()),
                leads_with({"slow-device", "fio", "", 1.5, all_the_time(1, 2)}));
}

TEST(HostStarvedDevice, IsNotCalledSlowAndRaisesNoStall) {
    const LoopDisk disk;
    const Cgroup cgroup;
    const Daemon daemon("--interval 1s");
    // The reader gets a CPU at once, and the loop device's worker only between two bursts.
    const Job reader(fmt::format("sh -c '{}exec chrt -f 2 {}'", cgroup.enter(),
                                 disk.fio("--time_based --runtime=120 --thinktime=500us")));
    await_intervals(daemon, 3);
    const std::string since = daemon.json("status")["durable_until"];
    sh("chrt -f 1 bursts 3");
    const Json findings = daemon.json("explain --since " + since + cgroup.where())["findings"];
    ASSERT_EQ(findings.size(), 1U) << findings;
    EXPECT_EQ(findings[0]["cause"], "cpu-saturated");
    EXPECT_THAT(findings[0]["culprit"].get<std::string>(), testing::StartsWith("bursts ("));
    EXPECT_EQ(findings[0]["chain"].at(1)["device"], disk.name());
    EXPECT_EQ(daemon.json("alerts --where rule=stall --where device=" + disk.name())["alerts"],
              Json::array());
}

}  // namespace
}  // namespace iolens::test
