#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

TEST(Locks, WithoutTracepointsTheSlowPathsNameInodesAndGlobals) {
    const Contention scene;
    const Daemon daemon("--events lock --no-lock-tracepoints");
    EXPECT_THAT(sh(daemon.cli("status")), testing::HasSubstr("from their slow paths"));
    mount_tracefs();
    sh("printf 'p:waits rwsem_down_%s_slowpath\\n' read write >/sys/kernel/tracing/kprobe_events");
    const Undo remove("echo >/sys/kernel/tracing/kprobe_events");
    const auto rwsem_waits = [&] {
        const Json types = daemon.report("-e lock --sort type");
        return sum(types, "count", {{"type", "rwsem:R"}}) +
               sum(types, "count", {{"type", "rwsem:W"}});
    };
    const double before = rwsem_waits();
    const double waits = perf_count("kprobes:waits -a", scene.inode_load("one", 3));
    const double counted = rwsem_waits() - before;
    const Json locks = daemon.json("locks --where comm=fio")["locks"];
    EXPECT_EQ(locks.at(0)["lock"], scene.inode_lock());
    EXPECT_GT(sum({{"rows", locks}}, "contended", {{"lock", scene.inode_lock()}}), 50);
    ASSERT_GT(waits, 50);
    EXPECT_NEAR(counted, waits, 0.1 * waits);
    fmt::print("rwsems: kprobes {}, iolens {}\n", waits, counted);

    sh("for i in 1 2 3 4; do (for j in 1 2 3 4 5 6 7 8; do unshare -n true; done) & done; wait");
    EXPECT_GT(sum(daemon.report("-e lock --sort lock,type"), "count",
                  {{"lock", "rtnl_mutex"}, {"type", "mutex"}}),
              0);
}

}  // namespace
}  // namespace iolens::test
