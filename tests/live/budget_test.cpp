// The stack budget and the hook cap.
#include <gmock/gmock.h>

#include "lib/base/time.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

/// Of five updates: a budget starts afresh after a second in which the machine stalled.
double median_samples(const Watcher& watcher) {
    std::vector<double> samples;
    for (const Json& update : watcher.updates() | std::views::drop(2) | std::views::take(5))
        samples.push_back(update["samples"]);
    std::ranges::sort(samples);
    return samples.at(2);
}

// With a draw for each read, a submitter would be off by the root of the number of its samples.
TEST(HostGovernor, ARunOfLikeEventsIsEstimatedWithinAFewSamples) {
    constexpr int kReads = 5000;
    const LoopDisk disk;
    const TempDir links;
    const Daemon daemon("--events block");
    Witness witness(disk);
    sh(fmt::format(R"(cd {}; for name in warm warm warm warm warm warm 1 2 3 4 5 6 7 8; do
                      ln -sf $(command -v maze) $name; taskset -c 0 ./$name {} {}; done)",
                   links.path(), kReads, disk.path()));
    const double unseen = witness.unseen_reads();
    for (int name = 1; name <= 8; ++name) {
        const Json report = daemon.report(
            fmt::format("-e block --sort comm --where comm={}{}", name, disk.where()));
        const double stride = kReads / report["samples"].get<double>();
        EXPECT_GT(stride, 2);
        EXPECT_NEAR(report["count"].get<double>(), kReads, (6 + unseen) * stride) << name;
    }
}

TEST(HostGovernor, ATightBudgetThinsStacksToItsFloorAndCountsStayExact) {
    LoopDisk disk;
    const Daemon daemon("--events block --interval 1s --stack-budget 0.001%");
    Witness witness(disk);
    Job load(disk.fio("--rate_iops=5000 --time_based --runtime=120"));
    await("thinning", [&] {
        return daemon.json("status")["stack_limit"] > 0 &&
               daemon.report("-e block --sort op" + disk.where())["count"] > 0;
    });
    const Watcher watcher(daemon.cli("watch -e block --sort comm" + disk.where()));
    await("seven seconds", [&] { return watcher.updates().size() >= 7; });
    EXPECT_EQ(daemon.json("status")["stack_limit"], 100);
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("thinned to 100 a second"));
    EXPECT_THAT(sh(daemon.cli("report -e block")), HasSubstr("thinned by --stack-budget"));
    load.process().signal(SIGTERM);
    load.wait();

    EXPECT_NEAR(median_samples(watcher), 100, 35);
    const double reads = disk.stats().reads - witness.unseen_reads();
    EXPECT_EQ(daemon.report("-e block --sort op" + disk.where())["count"], reads);
    EXPECT_NEAR(daemon.report("-e block --sort comm" + disk.where())["count"].get<double>(), reads,
                0.2 * reads);
}

/// The seconds that the source's rounds have.
int round_of(const Daemon& daemon, const std::string& event) {
    return row({{"rows", daemon.json("status")["sources"]}},
               {{"event", event}})["runs_one_second_in"];
}

TEST(HostHookCap, ACostlySourceRunsPartOfTheTimeAndItsEstimateStaysRight) {
    constexpr double kRate = 5000;
    LoopDisk disk;
    Daemon daemon("--events uring,futex --interval 1s --hook-cap 0.15%");
    const pid_t pid = daemon.job().process().pid();
    const Watcher watcher(daemon.cli("watch -e uring --sort op"));
    Job load(disk.fio(fmt::format(
        "--ioengine=io_uring --iodepth=4 --rate_iops={} --time_based --runtime=200", kRate)));
    await("a rota", [&] { return round_of(daemon, "uring") > 1; });

    // From the end of one turn to the end of a later one.
    const auto after_a_turn = [&] {
        watcher.catch_up();
        await("a turn", [&] { return watcher.updates().back()["count"] > kRate; });
        return watcher.updates().size();
    };
    const size_t first = after_a_turn();
    const double before = bpf_run_ns(pid);
    double count = 0, seconds = 0;
    // The cap is an average. futex has longer rounds, and one more of its turns can fall in these.
    while (seconds < std::max(20, 3 * round_of(daemon, "futex"))) {
        after_a_turn();
        count = seconds = 0;
        for (const Json& update : watcher.updates() | std::views::drop(first)) {
            count += update["count"].get<double>();
            seconds += update["covered_ns"].get<double>() / 1e9;
        }
    }
    const double took = (bpf_run_ns(pid) - before) / 1e9 / seconds /
                        static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
    EXPECT_LT(took, 0.0015 * 1.3);
    EXPECT_NEAR(count / seconds, kRate, 0.05 * kRate);

    const Json report = daemon.report("-e uring --sort op");
    EXPECT_FALSE(report["exact"]);
    EXPECT_GT(report["capped_ns"], 10e9);
    EXPECT_THAT(sh(daemon.cli("report -e uring --sort op")), HasSubstr("--hook-cap ran"));
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("--hook-cap of 0.15%"));

    load.process().signal(SIGTERM);
    load.wait();
    await("it to run all the time again", [&] { return round_of(daemon, "uring") == 1; });
}

TEST(HostGovernor, StacksOfASourcesLaterTablesCountToo) {
    const Daemon daemon("--events futex --interval 1s --stack-budget 0.001%");
    const Job load("convoy shared 120");
    await("thinning", [&] { return daemon.json("status")["stack_limit"] == 100; });
    const Watcher watcher(daemon.cli("watch -e futex --sort comm"));
    await("seven seconds", [&] { return watcher.updates().size() >= 7; });
    EXPECT_NEAR(median_samples(watcher), 100, 35);
}

}  // namespace
}  // namespace iolens::test
