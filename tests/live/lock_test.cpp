#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/daemon.h"
#include "tests/support/planted.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

/// How many waits of a command the kernel's tracepoint saw begin with these flags.
double perf_stat(const std::string& flags, const std::string& command) {
    return perf_count(fmt::format("lock:contention_begin --filter '{}'", flags), command);
}

double contended(const Json& view, const std::string& lock) {
    return sum({{"rows", view["locks"]}}, "contended", {{"lock", lock}});
}

TEST(Lock, AnInodesRwsemIsNamedWithItsFileAndItsHolder) {
    const Contention scene;
    const Daemon daemon("--events lock,cpu");
    const double waits = perf_stat("flags == 2 || flags == 4", scene.inode_load("one", 3));

    const Json view = daemon.json("locks --where comm=fio");
    const std::string lock = scene.inode_lock();
    EXPECT_EQ(view["locks"].at(0)["lock"], lock);
    ASSERT_GT(waits, 100);
    EXPECT_NEAR(contended(daemon.json("locks"), lock), waits, 0.1 * waits);
    fmt::print("i_rwsem: perf stat {}, iolens {}\n", waits, contended(daemon.json("locks"), lock));
    const Json rows{{"rows", view["locks"]}};
    EXPECT_EQ(row(rows, {{"lock", lock}, {"type", "rwsem:R"}})["caller"], "ext4_file_read_iter");
    EXPECT_THAT(row(rows, {{"lock", lock}, {"type", "rwsem:W"}})["caller"].get<std::string>(),
                HasSubstr("write"));
    EXPECT_EQ(row(rows, {{"lock", lock}, {"type", "rwsem:W"}})["holder"], "[readers]");

    // The writer keeps the lock until its I/O is done.
    const Json holders =
        daemon.report("-e lock.holder --where class=i_rwsem --where state=blocked --sort symbol");
    EXPECT_GT(share_under(holders, "__iomap_dio_rw"), 0.5);
    EXPECT_LT(holders["total"], 3.3e9) << "one holder at a time";
    const std::string opened = sh(daemon.cli("locks /one"));
    EXPECT_THAT(opened, HasSubstr("ext4_file_read_iter"));
    EXPECT_THAT(opened.substr(opened.find("# Holders")), HasSubstr("ext4_file_write_iter"));
}

// The helper and the thief each have the lock for half of the victim's wait.
TEST(LockHolder, OneThatTookTheLockWithoutWaitingIsFound) {
    SlowFuse fuse;
    fuse.slow_down();
    const Daemon seldom("--events lock --interval 60s");
    const Daemon often("--events lock --interval 200ms");
    await_intervals(often, 3);
    const Cgroup cgroup;
    sh(cgroup.enter() + "planted robbed 1 " + fuse.file());

    const Json waits = often.report("-e lock --where comm=victim --sort holder" + cgroup.where());
    const double waited = waits["total"];
    EXPECT_NEAR(sum(waits, "self", {{"holder", "thief"}}), waited / 2, 0.15 * waited);
    const Json first =
        often.report("-e lock --where holder=helper --where comm=victim" + cgroup.where());
    EXPECT_EQ(first["user_stacks"]["stacks"], first["samples"]) << "it comes with the thief's part";
    for (const Daemon* daemon : {&seldom, &often})
        EXPECT_NEAR(daemon->report("-e lock.holder --where comm=thief" + cgroup.where())["total"]
                        .get<double>(),
                    waited / 2, 0.1 * waited);
}

TEST(HostLock, TheCalmTwinWaitsForNoInode) {
    const Contention scene;
    const Daemon daemon("--events lock");
    sh(scene.inode_load("two", 2));
    EXPECT_EQ(contended(daemon.json("locks"), scene.inode_lock()), 0);
}

TEST(HostLock, ASharedAioContextsSpinlockIsNamedAndCounted) {
    const Contention scene;
    const Daemon daemon("--events lock,cpu --frequency 499");
    const double waits = perf_stat("flags == 1", kFirstOnCpu + scene.aio_load("shared", 3));

    const Json worst = daemon.json("locks --where comm=aio_ring")["locks"].at(0);
    EXPECT_EQ(worst["lock"], "kioctx.completion_lock");
    EXPECT_EQ(worst["type"], "spinlock");
    const Json view = daemon.json("locks");
    ASSERT_GT(waits, 1000);
    EXPECT_NEAR(contended(view, "kioctx.completion_lock"), waits, 0.1 * waits);
    EXPECT_NEAR(sum({{"rows", view["types"]}}, "contended", {{"type", "spinlock"}}), waits,
                0.03 * waits);
    fmt::print("kioctx: perf stat {}, iolens {}\n", waits,
               contended(view, "kioctx.completion_lock"));
    // That lock alone: the threads also wait for the ring's mutex, as long as the scheduler likes.
    const Json waiters = daemon.report(
        "-e lock --where comm=aio_ring --where lock=kioctx.completion_lock --sort symbol");
    EXPECT_GT(share_under(waiters, "io_submit_one"), 0.99);
}

TEST(HostLock, AMutexCountsOnceHoweverOftenItsWaiterSpinsAndSleeps) {
    const Contention scene;
    const Daemon daemon("--events lock");
    // Readers that share an open file share its position's mutex.
    const double ends =
        perf_count("lock:contention_end",
                   fmt::format("bash -c 'exec 3<{}; for i in 1 2 3 4; do "
                               "dd bs=16 count=300000 status=none <&3 >/dev/null & done; wait'",
                               scene.filesystem / "one"));
    const Json types = daemon.report("-e lock --sort type");
    ASSERT_GT(ends, 1000);
    EXPECT_NEAR(types["count"].get<double>(), ends, 0.05 * ends);
    EXPECT_GT(row(types, {{"type", "mutex"}})["count"], 0.5 * ends);
    EXPECT_EQ(daemon.report("-e lock --where type=mutex --where comm=dd --sort holder")["rows"].at(
                  0)["holder"],
              "dd");
}

TEST(Futex, AConvoyIsTimedAndAnIdleConditionVariableIsNot) {
    const Daemon daemon("--events futex");
    const auto waited = [&](const std::string& mode) {
        Job convoy("convoy " + mode + " 2");
        const double seconds = std::stod(convoy.wait().out);
        return std::pair(seconds,
                         daemon.report(fmt::format("-e futex --where pid={} --sort lock,type",
                                                   convoy.process().pid())));
    };
    const auto [seconds, report] = waited("shared");
    ASSERT_GT(seconds, 1);
    // The heaviest: libc's own locks can be contended too, as threads start.
    EXPECT_EQ(report["rows"][0]["type"], "mutex");
    EXPECT_NEAR(report["rows"][0]["self"].get<double>() / 1e9, seconds, 0.15 * seconds);
    EXPECT_THAT(report["rows"][0]["lock"].get<std::string>(),
                testing::MatchesRegex("futex [0-9]+:0x[0-9a-f]+"));
    EXPECT_LT(waited("private").second["total"], 0.1e9);
}

}  // namespace
}  // namespace iolens::test
