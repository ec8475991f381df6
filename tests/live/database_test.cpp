// Real databases under the default settings, against what they say of themselves.
#include <re2/re2.h>

#include <gmock/gmock.h>

#include "tests/support/planted.h"

namespace iolens::test {
namespace {

TEST(HostDatabase, RocksDbsStalledTimeIsInWall) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk);
    slow.store.slow_down();
    const Daemon daemon("");
    const Cgroup cgroup;
    const std::string said = sh(cgroup.enter() +
                                "db_bench --benchmarks=fillrandom,stats --num=100000 "
                                "--value_size=400 --compression_type=none "
                                "--write_buffer_size=4194304 --disable_wal --db=" +
                                filesystem / "db");
    double seconds = 0;
    ASSERT_TRUE(RE2::PartialMatch(said, R"(Cumulative stall: 00:00:([\d.]+))", &seconds)) << said;
    ASSERT_GT(seconds, 0.5);
    const double stalled = daemon.report("-e wall --where 'state=*' --where 'symbol=*DelayWrite'" +
                                         cgroup.where())["total"];
    fmt::print("  RocksDB stalled for {:.3f} s, and wall has {:.3f} s\n", seconds, stalled / 1e9);
    EXPECT_NEAR(stalled / 1e9, seconds, 0.1 * seconds);
}

TEST(HostDatabase, EachPostgresRoleHasItsTitle) {
    const TempDir directory;
    const std::string as_postgres = "setpriv --reuid postgres --regid postgres --init-groups " +
                                    sh("printf %s /usr/lib/postgresql/*/bin/");
    sh(fmt::format("chown postgres {0}; cd {0}; {1}initdb --no-sync data", directory.path(),
                   as_postgres));
    const Cgroup cgroup;
    Job server(fmt::format("sh -c '{}cd {}; exec {}postgres -D data -h \"\" -k $PWD'",
                           cgroup.enter(), directory.path(), as_postgres));
    const std::string psql = "psql -U postgres -h " + directory.path() + " -c ";
    await("PostgreSQL", [&] { return attempt(psql + "'SELECT 1'").code == 0; });
    const Daemon daemon("");
    sh(psql + "'CREATE TABLE t AS SELECT generate_series(1, 300000)' -c CHECKPOINT");

    const Json report = daemon.report("-e wall --sort title" + cgroup.where());
    EXPECT_GT(row(report, {{"title", "postgres: checkpointer"}})["self"], 1e6);
    EXPECT_GT(row(report, {{"title", "postgres: postgres postgres"}})["self"], 10e6);
    server.process().signal(SIGINT);
    server.wait();
}

}  // namespace
}  // namespace iolens::test
