// Hosts with a PMU, where `cpu` is in cycles.
#include <gmock/gmock.h>

#include "daemon/engine/cycle_clock.h"
#include "lib/formats/formats.h"
#include "lib/profile/codec.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

/// At 3 GHz, a quarter of a CPU reclaims, half of one works for io_uring, and an idle one polls.
MadeUp cycling(bool with_time) {
    MadeUp host;
    host.add("cpu", "main;k:try_to_free_pages", {{"comm", "db"}, {"pid", "7"}}, 25, 30e6)
        .add("cpu", "k:io_wq_worker", {{"comm", "iou-wrk-7"}, {"pid", "7"}}, 50, 30e6)
        .add("cpu", "k:poll_idle", {{"comm", "swapper"}, {"pid", "0"}}, 100, 30e6);
    TableHeader uring{"uring", "uring",          "ns", {"comm", "host", "op", "punted"},
                      {},      absl::Seconds(10)};
    host.profile.add_table(uring);
    host.add("uring", "main", {{"comm", "db"}, {"op", "write"}, {"punted", "yes"}}, 8000, 1e6);
    Table& cpu = host.profile.tables.front();
    cpu.unit = "cycles";
    if (with_time)
        CycleClock(time_of_tasks("cpu  100 0 100 9999 5"))
            .add_time(cpu, host.profile.dictionary, time_of_tasks("cpu  600 50 300 19999 5"));
    host.profile = must(from_recording(to_recording(host.profile)));
    return host;
}

TEST(Cycles, CarryTheirTimeToEveryFindingThatNeedsIt) {
    const Diagnosis diagnosis = cycling(true).explain();
    EXPECT_EQ(diagnosis.now.time.at(0), TimeSpent::value_type("CPU", 750e6));
    ASSERT_EQ(diagnosis.findings.size(), 2U);
    EXPECT_EQ(diagnosis.findings[0].cause, "blocking-submit");
    EXPECT_EQ(diagnosis.findings[0].cost, 500e6);
    EXPECT_EQ(diagnosis.findings[1].cause, "memory-reclaim");
    EXPECT_EQ(diagnosis.findings[1].cost, 250e6);
    EXPECT_THAT(diagnosis.caveats, testing::IsEmpty());
}

TEST(Cycles, StayTheUnitOfReportsAndOfPprof) {
    const MadeUp host = cycling(true);
    const ReportSpec spec = ReportSpec::flat("cpu", {{"comm", "db"}}, {"symbol"});
    EXPECT_THAT(text_of(must(make_report(host.profile, spec))),
                HasSubstr("7500000000 cycles (2.50 s of CPU time)"));
    const Profile exported =
        must(read_any(write_pprof(must(select_samples(host.profile, spec))))).profile;
    EXPECT_EQ(exported.tables.front().unit, "cycles");
    EXPECT_EQ(must(make_report(exported, ReportSpec::flat("time", {}, {"symbol"}))).total.sum,
              2'500'000'000U);
}

TEST(Cycles, WithoutTheirTimeAreNeverTakenForIt) {
    const Diagnosis diagnosis = cycling(false).explain();
    EXPECT_THAT(diagnosis.caveats, testing::ElementsAre(HasSubstr("CPU time is unknown")));
    EXPECT_NE(diagnosis.now.time.at(0).first, "CPU");
    ASSERT_EQ(diagnosis.findings.size(), 1U);
    EXPECT_EQ(diagnosis.findings[0].cost, 100e6);
}

}  // namespace
}  // namespace iolens::test
