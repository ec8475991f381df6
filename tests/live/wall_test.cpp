// The thread ledger, against programs' own clocks and the kernel's schedstat.
#include <fstream>
#include <numeric>

#include <gmock/gmock.h>

#include "tests/support/planted.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

double fact(const Daemon& daemon, const Cgroup& cgroup, const std::string& name) {
    return daemon.report("-e fact.counter --sort fact --where fact=" + name +
                         cgroup.where())["total"];
}

TEST(Wall, StatesAddUpToALifeAndAgreeWithSchedstat) {
    const Daemon daemon("--events wall,cpu");
    {
        const Job rival("taskset -c 0 planted spin 300");
        // The hook of each wake-up runs before schedstat's wait starts, and emulated takes 0.1 ms.
        for (const char* way : {in_guest() ? "coarse 2" : "mixed 2", "spin 2"}) {
            const Planted thread(daemon, way, "taskset -c 0 ");
            fmt::print(
                "  running {:.3f} s and runnable {:.3f} s; schedstat has {:.3f} s and {:.3f} s\n",
                thread.time({{"state", "running"}}) / 1e9,
                thread.time({{"state", "runnable"}}) / 1e9, thread.truth("running") / 1e9,
                thread.truth("runnable") / 1e9);
            thread.expect_whole_life();
            for (const char* state : {"running", "runnable"})
                EXPECT_NEAR(thread.time({{"state", state}}), thread.truth(state),
                            0.05 * thread.truth(state) + thread.stolen() + thread.truth("exiting"))
                    << way << ' ' << state;
            EXPECT_EQ(thread.time({{"wait", "cpu"}}), thread.time({{"state", "runnable"}}));
            EXPECT_GT(share_under(daemon.report("-e wall --where state=running --sort symbol" +
                                                thread.where()),
                                  "(anonymous namespace)::spin"),
                      0.5);
        }
    }
    Cgroup limited;
    limited.limit("cpu", "echo 10000 >cpu.cfs_quota_us", "echo 10000 >cpu.max");
    const Job bystander("sh -c '" + limited.enter() + "exec planted timer 300'");
    const Planted thread(daemon, "spin 3", limited.enter());
    const double throttled = thread.time({{"wait", "cpu-limit"}});
    const double lived = thread.truth("lived"), off_cpu = lived - thread.truth("running");
    fmt::print("  cpu-limit {:.3f} s; off a CPU {:.3f} s of {:.3f} s, and {:.3f} s to exit\n",
               throttled / 1e9, off_cpu / 1e9, lived / 1e9, thread.truth("exiting") / 1e9);
    EXPECT_GT(throttled, off_cpu - 0.1 * lived);
    // The limit also holds up its exit, which its own clock cannot see.
    EXPECT_LT(throttled, off_cpu + 0.1 * lived + thread.truth("exiting"));
    await("a second reading", [&] {
        return fact(daemon, limited, "cpu.stat.nr_throttled") > 0 ||
               sh(limited.enter() + "planted spin 0.3").empty();
    });
    EXPECT_THAT(sh(daemon.cli("report -e fact.setting --where 'fact=cpu.*'" + limited.where())),
                HasSubstr("10000"));
}

TEST(Wall, WaitsForOtherThreadsHaveTheirReasonAndWaker) {
    const TempDir directory;
    const Daemon daemon("--events wall");
    const std::array<std::string, 4> cases[] = {
        {"timer 1", "idle", "timer", "timer"},
        {"empty-pipe 1", "idle", "pipe", "helper"},
        {"full-pipe 1", "blocked", "pipe", "helper"},
        {"socket 1", "idle", "socket", "helper"},
        {"mutex 1", "blocked", "user-lock", "helper"},
        {"flock 1 " + directory / "file", "blocked", "file-lock", "helper"}};
    for (const auto& [arguments, state, wait, waker] : cases) {
        const Planted thread(daemon, arguments);
        thread.expect_wait(state, wait);
        thread.expect_waker(wait, waker);
    }
    SlowFuse fuse;
    fuse.slow_down();
    const Planted reader(daemon, "read 1 " + fuse.file());
    reader.expect_wait("blocked", "fuse");
    reader.expect_waker("fuse", "slow_fuse");
}

TEST(Wall, ASleepThatSpansDrainsGetsItsUserStackWhenItEnds) {
    const Daemon daemon("--events wall --interval 500ms");
    // A thread ends each sleep, since a sandbox's kernel can hide an interrupt's wake-up from
    // tracers.
    const Planted thread(daemon, "long-pipe 2");
    thread.expect_wait("idle", "pipe");
    const std::string idle = "-e wall --where state=idle" + thread.where();
    // The first stack of a process can be cut short.
    EXPECT_GT(daemon.report(idle + " --where 'symbol=*await_byte'")["total"],
              0.45 * thread.slept());
    EXPECT_NEAR(daemon.report(idle + " --where waker=helper")["total"].get<double>(),
                thread.slept(), 0.05 * thread.slept());
    EXPECT_LT(daemon.report("-e wall" + thread.where())["total"], 0.2 * thread.slept())
        << "idle time is left out";
}

TEST(WallOnDisk, EachWaitOfABlockDeviceHasItsReason) {
    SlowDisk slow;
    const LoopDisk& disk = slow.disk;
    disk.set("scheduler", "none");
    disk.set("read_ahead_kb", "0");
    slow.store.slow_down();
    const Daemon daemon("--events wall,block");
    // A busy thread, for the disk's interrupts to land on.
    const Job rival("planted spin 300");
    const auto plant = [&](const std::string& way, const std::string& before = "") {
        return Planted(daemon, way + " 1.5 " + disk.path(), before);
    };
    for (const auto& [way, wait] : {std::pair("read-direct", "direct-io"),
                                    {"read", "cache-miss"},
                                    {"write-and-wait", "writeback"},
                                    {"fsync", "flush"}}) {
        const Planted thread = plant(way);
        thread.expect_wait("blocked", wait);
        thread.expect_waker(wait, disk.name());
        EXPECT_EQ(thread.time({{"waker", disk.name()}}), thread.time({{"device", disk.name()}}));
        EXPECT_EQ(thread.time({{"state", "blocked"}, {"waker", "victim"}}), 0);
    }
    {
        const Cgroup limited;
        limited.limit_reads(disk, 10);
        plant("read-direct", limited.enter()).expect_wait("blocked", "io-limit");
    }
    disk.set("wbt_lat_usec", "1000");
    plant("write-and-start").expect_wait("blocked", "wbt");
    disk.set("wbt_lat_usec", "0");
    disk.set("nr_requests", "4");
    plant("submit").expect_wait("blocked", "tag");
    EXPECT_EQ(row(daemon.report("-e fact.setting --sort value --where fact=queue.nr_requests" +
                                disk.where()),
                  {{"value", "4"}})["value"],
              "4");
}

TEST(WallOnDisk, EachWaitOfAFileSystemHasItsReason) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk);
    slow.store.slow_down();
    const Daemon daemon("--events wall,block,lock");
    const Planted syncing(daemon, "chmod-and-fsync 1.5 " + filesystem / "synced");
    syncing.expect_wait("blocked", "journal");
    syncing.expect_waker("journal", ("jbd2/" + slow.disk.name() + "-8").substr(0, 15));
    const Planted locked(daemon, "behind-an-append 1.5 " + filesystem / "appended");
    locked.expect_wait("blocked", "kernel-lock");
    locked.expect_waker("kernel-lock", "helper");

    // Or the timed commit of those appends would be a second wait of the next victim.
    sh("sync -f " + filesystem.path());
    // Linux 6.1 has no limit for one device.
    const Undo restore(in_guest() ? "echo 20 >/proc/sys/vm/dirty_ratio" : "true");
    sh(in_guest()
           ? "echo 500000 >/proc/sys/vm/dirty_bytes"
           : fmt::format("cd /sys/block/{}/bdi; echo 1 >strict_limit; echo 1000000 >max_bytes",
                         slow.disk.name()));
    // On one CPU: with delayed dequeueing, schedstat can take a sleep for a wait for another CPU.
    const Planted dirtying(daemon, "write 2 " + filesystem / "dirty", "taskset -c 0 ");
    dirtying.expect_wait("blocked", "dirty-limit");
    sh("rm " + filesystem / "dirty");
}

Json blocked(const Daemon& daemon, const std::string& flags) {
    return daemon.json("threads" + flags)["blocked"];
}

TEST(Wall, AHangIsListedWhileItLastsAndBookedOnce) {
    const LoopDisk disk;
    const Filesystem filesystem(disk);
    const Daemon daemon("--events wall,offcpu,lock --interval 1s");
    const Cgroup cgroup;
    Job writer("sh -c '" + cgroup.enter() + "exec planted chmod-and-fsync 2 " +
               filesystem / "file" + "'");
    await("the writer", [&] { return std::filesystem::exists(filesystem / "file"); });
    const std::string victim = " --where comm=victim" + cgroup.where();
    sh("fsfreeze -f " + filesystem.path());
    const Time frozen = wall_time();
    std::optional<Undo> thaw("fsfreeze -u " + filesystem.path());
    await_intervals(daemon, 2);
    const Json first = daemon.json("threads" + victim);
    ASSERT_EQ(first["blocked"].size(), 1U) << first;
    const Json& hang = first["blocked"][0];
    EXPECT_EQ(hang["wait"], "frozen");
    EXPECT_EQ(hang["syscall"], "fchmod");
    EXPECT_THAT(hang["stack"], Contains(HasSubstr("chmod")));
    EXPECT_NEAR(hang["age"].get<double>(), absl::ToDoubleNanoseconds(time_of(first["at"]) - frozen),
                0.5e9);
    EXPECT_THAT(sh(daemon.cli("threads" + victim)), HasSubstr("frozen in fchmod"));
    EXPECT_EQ(daemon.json("locks" + victim)["locks"].at(0)["type"], "pcpu-sem:R");
    await_intervals(daemon, 3);
    const Time thawed = wall_time();
    thaw.reset();
    const Json truth = Json::parse(writer.wait().out);

    for (const char* event : {"wall", "offcpu", "lock"}) {
        SCOPED_TRACE(event);
        std::vector<double> shares;
        for (const Json chart =
                 daemon.json(fmt::format("timeline -e {} --sort comm{}", event, victim));
             const Json& column : chart["columns"]) {
            const Time start = time_of(column["start"]), end = time_of(column["end"]);
            if (start < frozen + absl::Milliseconds(100) || end > thawed) continue;
            shares.push_back(column["values"].value("victim", 0.0) /
                             absl::ToDoubleNanoseconds(end - start));
        }
        ASSERT_GE(shares.size(), 3U);
        // What a drain's pass takes moves to the next interval, and under emulation that is long.
        EXPECT_THAT(shares, testing::Each(testing::DoubleNear(1, in_guest() ? 0.2 : 0.05)));
        EXPECT_NEAR(std::reduce(shares.begin(), shares.end()) / static_cast<double>(shares.size()),
                    1, 0.05);
        const Json whole = daemon.report(fmt::format("-e {} --sort comm{}", event, victim));
        EXPECT_LT(whole["total"], 1.02 * truth["lived"].get<double>());
        if (event != std::string("wall"))
            EXPECT_GT(row(whole)["max"], absl::ToDoubleNanoseconds(thawed - frozen) - 0.2e9);
    }
    const Json lock = row(daemon.report("-e lock --sort type --where type=pcpu-sem:R" + victim));
    EXPECT_EQ(lock["count"], 1);
    EXPECT_NEAR(lock["self"].get<double>(), lock["max"].get<double>(), 1e6);
    EXPECT_THAT(blocked(daemon, victim), testing::IsEmpty());
    const Json then =
        blocked(daemon, victim + " --until " + format_rfc3339(frozen + absl::Seconds(3)));
    EXPECT_NEAR(then.at(0)["age"].get<double>(), 3e9, 0.5e9);
}

TEST(Wall, AThreadThatSleptBeforeTheDaemonHasItsAgeAndItsLocksHolder) {
    const TempDir directory;
    Job holder("flock --no-fork " + directory / "file" + " sleep 300");
    await("the lock",
          [&] { return attempt("flock -n " + directory / "file" + " true").code != 0; });
    const Time began = wall_time();
    Job waiter("flock " + directory / "file" + " true");
    const Daemon daemon("--events wall");
    const std::string where = fmt::format(" --where pid={}", waiter.process().pid());
    await("a second of it", [&] { return daemon.report("-e wall" + where)["total"] > 1e9; });
    const Json view = daemon.json("threads" + where);
    const Json& hang = view["blocked"].at(0);
    EXPECT_EQ(hang["wait"], "file-lock");
    EXPECT_EQ(hang["holder"], "sleep");
    EXPECT_EQ(hang["holder_tid"], std::to_string(holder.process().pid()));
    const double since_then = absl::ToDoubleNanoseconds(time_of(view["at"]) - began);
    EXPECT_NEAR(hang["age"].get<double>(), since_then, 0.3 * since_then);
    const double covered = absl::ToDoubleNanoseconds(time_of(view["end"]) - time_of(view["start"]));
    EXPECT_NEAR(view["threads"].at(0)["blocked"].get<double>(), covered, 0.1 * covered);
}

TEST(WallOnDisk, AWaitForATagAndItsLocksHolderAreBookedWhileTheDiskHangs) {
    const LoopDisk lower;
    const Filesystem store(lower);
    const LoopDisk disk("200M", store / "image");
    disk.set("scheduler", "none");
    disk.set("nr_requests", "4");
    const Filesystem filesystem(disk);
    const Daemon daemon("--events block,block.stage,lock");
    const Job appender("planted behind-an-append 300 " + filesystem / "file");
    const Job writer(disk.fio("--ioengine=libaio --iodepth=32 --time_based --runtime=300"));
    await("reads",
          [&] { return daemon.report("-e block --where comm=fio" + disk.where())["count"] > 0; });
    sh("fsfreeze -f " + store.path());
    const Undo thaw("fsfreeze -u " + store.path());
    const std::string holder = "-e lock.holder --sort comm --where comm=helper";
    const auto times = [&] {
        return std::array<double, 2>{stage_time(daemon, disk, "tag"),
                                     daemon.report(holder)["total"]};
    };
    await("the disk to hang",
          [&] { return !daemon.json("latency" + disk.where())["stuck"].empty(); });
    const auto before = times();
    await("both to grow",
          [&] { return times()[0] > before[0] + 1e9 && times()[1] > before[1] + 1e9; });
    EXPECT_THAT(daemon.json("latency" + disk.where())["stuck"].at(0)["in_flight"], true);
}

TEST(HostWall, ShortLivesAddUpAndACrowdIsFoldedAndSaysSo) {
    const Daemon daemon("--events wall");
    const Cgroup cgroup;
    const double lived =
        std::stod(sh(cgroup.enter() + R"(for i in $(seq 100); do planted timer 0.02; echo; done |
        awk '{ sum += $NF } END { printf "%.0f", sum }')"));
    const Json victims =
        daemon.report("-e wall --where 'state=*' --where comm=victim --sort tid" + cgroup.where());
    EXPECT_GE(victims["rows"].size(), 100U);
    EXPECT_NEAR(victims["total"].get<double>(), lived, 0.05 * lived);

    const LoopDisk disk;
    sh(cgroup.enter() + "crowd 5000 " + disk.path());
    const Json crowd =
        daemon.report("-e wall --where 'state=*' --where comm=crowd --sort tid" + cgroup.where());
    EXPECT_GT(crowd["losses"].value("folded", 0), 1000);
    EXPECT_GT(row(crowd, {{"tid", "[other]"}})["self"], 0);
}

TEST(HostWall, OneProgramIsOnEverySwitchAndIolensHostIsTheDefault) {
    Daemon daemon("");
    EXPECT_THAT(daemon.attached_programs(),
                testing::Contains(testing::Pair(testing::_, testing::ContainsRegex("^on_.*switch")))
                    .Times(1));
    const std::string with = "IOLENS_HOST=" + daemon.address() + " iolens ";
    EXPECT_THAT(sh(with + "status"), HasSubstr("of one core"));
    EXPECT_NE(attempt(with + "status --host unix:/absent").code, 0);
    const TempDir directory;
    sh("IOLENS_HOST=unix:/absent iolens record -e wall -o " + directory / "file" +
       " -- planted timer 0.3");
    EXPECT_THAT(sh("IOLENS_HOST=unix:/absent iolens threads -i " + directory / "file"),
                HasSubstr("victim"));
}

TEST(HostWall, WorksWithRulesMetricsDiffsAndExports) {
    enter_private_network();
    const TempDir directory;
    const Cgroup cgroup;
    std::ofstream(directory / "config") << fmt::format(R"([[rule]]
        name = "hung"
        event = "wall"
        where = ["cgroup={}", "wait=file-*"]
        by = ["wait"]
        above = "500ms"
        for = 2)",
                                                       cgroup.name());
    const Daemon daemon("--events wall,cpu --interval 500ms --http 127.0.0.1:7401 --config " +
                        directory / "config");
    await_intervals(daemon, 4);
    const std::string since = " --since " + timestamp();
    const Job hang("sh -c '" + cgroup.enter() + "exec flock --no-fork " + directory / "file" +
                   " flock " + directory / "file" + " true'");
    const std::string alerts = "alerts --where rule=hung";
    await("the alert", [&] { return !daemon.json(alerts)["alerts"].empty(); });
    EXPECT_EQ(daemon.json(alerts)["alerts"][0]["rule"], "hung");
    EXPECT_THAT(sh("curl -sf --noproxy '*' 127.0.0.1:7401/metrics"),
                HasSubstr(R"(iolens_wall_seconds_total{state="blocked",wait="file-lock"})"));
    const Json diff = daemon.json("diff -e wall --sort wait" + since + cgroup.where());
    EXPECT_GT(row(diff, {{"wait", "file-lock"}})["per_second"], 0.5e9);
    EXPECT_THAT(sh(daemon.cli("export -e wall --format folded" + cgroup.where())),
                HasSubstr("sys_flock"));
    EXPECT_GE(
        daemon.report("-e wall --sort time --where wait=file-lock" + cgroup.where())["rows"].size(),
        1U);
}

TEST(HostWall, AHangBehindACrowdOfOthersIsStillListed) {
    const TempDir directory;
    const Daemon daemon("--events wall");
    const Cgroup cgroup;
    const std::string crowd = fmt::format(
        "exec 9>{0}; flock 9; for i in $(seq 600); do flock {0} true 9>&- & done; "
        "cp $(command -v flock) {1}; {1} {0} true 9>&- & exec sleep 300",
        directory / "file", directory / "late");
    Job holder("sh -c '" + cgroup.enter() + crowd + "'");
    await("the last to be listed", [&] { return !blocked(daemon, " --where comm=late").empty(); });
    const Json late = blocked(daemon, " --where comm=late").at(0);
    EXPECT_EQ(late["wait"], "file-lock");
    EXPECT_EQ(late["holder"], "[exited]");
    EXPECT_THAT(sh(daemon.cli("threads" + cgroup.where())), HasSubstr("at least 5"));
    EXPECT_THAT(attempt(daemon.cli("threads --where wait=frozn")).err, HasSubstr("frozen"));
    holder.process().signal(SIGKILL);
    await("all to end", [&] {
        return sh("cat $(findmnt -nft cgroup2 -o TARGET)" + cgroup.name() + "/cgroup.procs")
            .empty();
    });
}

TEST(Wall, AFrozenCgroupIsStoppedUntilItThaws) {
    const Daemon daemon("--events wall");
    Cgroup cgroup;
    const bool version1 = std::filesystem::exists("/sys/fs/cgroup/freezer");
    if (version1) cgroup.limit("freezer", "true", "");
    const auto freeze = [&](bool on) {
        return version1
                   ? fmt::format("echo {} >/sys/fs/cgroup/freezer{}/freezer.state",
                                 on ? "FROZEN" : "THAWED", cgroup.name())
                   : fmt::format("echo {:d} >/sys/fs/cgroup{}/cgroup.freeze", on, cgroup.name());
    };
    const Job sleeper("sh -c '" + cgroup.enter() + "exec sleep 300'");
    await("its sleep", [&] {
        return daemon.report("-e wall --where wait=timer" + cgroup.where())["total"] > 0;
    });
    {
        sh(freeze(true));
        const Undo thaw(freeze(false));
        await("it to be listed", [&] { return !blocked(daemon, cgroup.where()).empty(); });
        EXPECT_EQ(blocked(daemon, cgroup.where())[0]["wait"], "stopped");
    }
    await("it to be idle again", [&] { return blocked(daemon, cgroup.where()).empty(); });
}

}  // namespace
}  // namespace iolens::test
