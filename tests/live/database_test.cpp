// Real databases under the default settings, against what they say of themselves.
#include <re2/re2.h>

#include <gmock/gmock.h>

#include "tests/support/incidents.h"
#include "tests/support/planted.h"
#include "tests/support/postgres.h"

namespace iolens::test {
namespace {

TEST(HostDatabase, RocksDbsStalledTimeIsInWall) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk);
    slow.store.slow_down();
    const Daemon daemon("--stack-budget 0.5%");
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
    const Json answer = daemon.json("explain" + cgroup.where());
    EXPECT_THAT(verdict_of(answer),
                leads_with({"app-wait", "db_bench", "", 0.9 * seconds, 1.1 * seconds}));
    EXPECT_THAT(answer["findings"].at(0)["advice"].get<std::string>(),
                testing::HasSubstr("write stall"));
}

TEST(HostDatabase, PostgresHasATitleForEachRoleAndItsFilesApart) {
    const LoopDisk disk("1G");
    const Filesystem filesystem(disk);
    const Postgres postgres(filesystem.path());
    sh(postgres.pgbench("-i -s 3"));
    postgres.ask("CHECKPOINT");
    const Daemon daemon("");
    sh(postgres.pgbench("-n -c 4 -t 500"));
    postgres.ask("CHECKPOINT");

    const Json report = daemon.report("-e wall --sort title" + postgres.cgroup.where());
    EXPECT_GT(row(report, {{"title", "postgres: checkpointer"}})["self"], 1e6);
    EXPECT_GT(row(report, {{"title", "postgres: postgres postgres"}})["self"], 10e6);

    const Json view = daemon.json("files --where mount=" + filesystem.path());
    const Json wal = row({{"rows", view["directories"]}}, {{"dir", filesystem / "data/pg_wal"}});
    EXPECT_GT(wal["fsyncs"], 400);
    EXPECT_GT(wal["written"], 2000 * 400);
    const std::string table =
        filesystem / "data/" + postgres.ask("SELECT pg_relation_filepath('pgbench_accounts')");
    const Json tables = daemon.json("files " + filesystem / "data/base");
    const Json busiest = *std::ranges::max_element(
        tables["files"], {}, [](const Json& file) { return file["written"].get<double>(); });
    EXPECT_EQ(busiest["file"], table);
    EXPECT_GT(
        row({{"rows", tables["processes"]}}, {{"process", "postgres: checkpointer"}})["written"],
        8e6);
}

}  // namespace
}  // namespace iolens::test
