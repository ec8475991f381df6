#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

TEST(Locks, WithoutTracepointsTheSlowPathsNameInodesAndGlobals) {
    const Contention scene;
    const Daemon daemon("--events lock --no-lock-tracepoints");
    EXPECT_THAT(sh(daemon.cli("status")), testing::HasSubstr("from their slow paths"));
    sh(scene.inode_load("one", 3));
    const Json top = daemon.json("locks --where comm=fio")["locks"].at(0);
    EXPECT_EQ(top["lock"], scene.inode_lock());
    EXPECT_GT(top["contended"], 50);

    sh("for i in 1 2 3 4; do (for j in 1 2 3 4 5 6 7 8; do unshare -n true; done) & done; wait");
    EXPECT_GT(sum(daemon.report("-e lock --sort lock,type"), "count",
                  {{"lock", "rtnl_mutex"}, {"type", "mutex"}}),
              0);
}

}  // namespace
}  // namespace iolens::test
