#include <fstream>

#include <gmock/gmock.h>

#include "cli/render/latency_text.h"
#include "daemon/kernel/counter_names.h"
#include "daemon/naming/disk_names.h"
#include "tests/support/shell.h"
#include "tests/unit/golden.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

/// `count` events of one value, in the table's totals and its samples.
void add(Profile& profile, const std::string& name, Labels labels, uint64_t count, uint64_t value) {
    labels.insert(labels.end(), {{"host", "db1"}, {"op", "read"}});
    Table& table = profile.add_table(
        {.name = name,
         .event = name,
         .unit = "ns",
         .labels = {"host", "device", "op", "level", "stage", "since", "request", "comm", "pid"}});
    if (name == "block") table.total_labels = {"host", "device", "op", "level"};
    table.covered = absl::Seconds(10);
    Measure measure{.count = count,
                    .sum = count * value,
                    .max = value,
                    .samples = count,
                    .bytes = count * 4096};
    measure.histogram.add(Histogram::index_of(value), count);
    for (Rows* rows : {&table.totals, &table.samples})
        (*rows)[{.labels = profile.dictionary.intern(labels)}].merge(measure);
}

TEST(Layers, AreListedApartAndNeverAddedUp) {
    Profile profile;
    add(profile, "block", {{"device", "sda"}}, 10, 100);
    add(profile, "block", {{"device", "vg-data"}, {"level", "1"}}, 5, 900);
    const Report by_device = must(make_report(profile, {.keys = {"device"}}));
    EXPECT_EQ(by_device.rows.size(), 2U);
    EXPECT_EQ(by_device.total.count, 10U);
    EXPECT_EQ(must(make_report(profile, {.keys = {"op"}})).rows.at(0).self.count, 10U);
    EXPECT_EQ(
        must(make_report(profile, {.where = {{"device", "vg-data"}}, .keys = {"op"}})).total.count,
        5U);
}

TEST(Latency, ADeviceCanBeGivenByItsPath) {
    EXPECT_EQ(must(parse_condition("device=/dev/sda")).value, "sda");
    EXPECT_EQ(must(parse_condition("device=/dev/mapper/vg-db")).value, "vg-db");
    EXPECT_EQ(must(parse_condition("lock=/dev/shm/a")).value, "/dev/shm/a");
}

TEST(Latency, ACappedEventHasRatesOfItsOwnTime) {
    Profile profile{empty_block_profile().coverage};
    add(profile, "block", {{"device", "sda"}}, 10, 100);
    add(profile, "uring", {}, 120'000, 100);
    profile.tables.back().capped = absl::Seconds(10);
    profile.tables.back().covered = absl::Seconds(30);
    EXPECT_THAT(latency_text(must(make_latency_view(profile, {}))),
                testing::AllOf(testing::ContainsRegex("uring +read +4000 "),
                               testing::HasSubstr("--hook-cap ran uring part of the time")));
}

TEST(Latency, ShowsStagesSubmittersAndStuckRequests) {
    const TimeZone zone("UTC");
    Profile profile{empty_block_profile().coverage};
    add(profile, "block", {{"device", "sda"}, {"comm", "db"}, {"pid", "7"}}, 900, 200'000);
    add(profile, "block", {{"device", "sda"}, {"comm", "backup"}, {"pid", "9"}}, 10, 2'000'000);
    add(profile, "block.stage", {{"device", "sda"}, {"stage", "tag"}}, 100, 2'000'000);
    add(profile, "block.stage", {{"device", "sda"}, {"stage", "queue"}}, 100, 50'000);
    add(profile, "block.stage", {{"device", "sda"}, {"stage", "device"}}, 100, 150'000);
    add(profile, "block.stuck", {{"device", "sdb"}, {"since", "2027-01-15T08:00:04.000Z"}}, 1,
        6'000'000'000);
    add(profile, "block.stuck",
        {{"device", "sdb"}, {"since", "2027-01-15T08:00:01.000Z"}, {"comm", "db"}, {"pid", "7"}}, 1,
        3'000'000'000);

    const LatencyView view = must(make_latency_view(profile, {}));
    EXPECT_THAT(view.devices.at(0).stages, testing::ElementsAre(std::pair("device", 150'000'000),
                                                                std::pair("queue", 50'000'000),
                                                                std::pair("tag", 200'000'000)));
    expect_golden("latency.txt", latency_text(view));
}

TEST(Latency, TheHeatMapShowsARareSlowRequestAndAGap) {
    const TimeZone zone("UTC");
    Heatmap heatmap;
    for (const int64_t step : {0, 1, 3}) {
        Profile profile{empty_block_profile(1'800'000'000 + 10 * step).coverage};
        add(profile, "block", {}, 1'000'000, 100'000);
        if (step == 1) add(profile, "block", {}, 1, 900'000);
        ASSERT_TRUE(heatmap.add(profile, {.event = "block", .keys = {"host"}}).ok());
    }
    expect_golden("heatmap.txt", heatmap_text(heatmap));
}

TEST(DiskNames, FollowSysfs) {
    const TempDir sys;
    sh("cd " + sys.path() +
       "; mkdir -p dm-3/dm dm-3/slaves md0/slaves sda/sda1; echo vg-data >dm-3/dm/name; touch "
       "sda/sda1/partition;"
       "ln -s ../../md0 dm-3/slaves; ln -s ../../sda/sda1 md0/slaves");
    DiskNames names(sys.path());
    names.advance();
    const auto labels = [&](const std::string& kernel_name, uint32_t partition) {
        RowLabels result;
        names.learn(kernel_name.size(), kernel_name);
        names.describe(kernel_name.size(), partition, result);
        return fmt::format("{}", fmt::join(result | std::views::values, " "));
    };
    EXPECT_EQ(labels("dm-3", 0), "vg-data dm-3 2");
    EXPECT_EQ(labels("sda", 1), "sda sda sda1");
    EXPECT_EQ(labels("nvme10c3n2", 4), "nvme10n2 nvme10c3n2 nvme10n2p4");
}

TEST(Counters, AreEncodedAsTheCpuManualHasThem) {
    // libpfm4 reads this once, and no other test in this program starts it.
    setenv("LIBPFM_FORCE_PMU", "skx", 1);
    const perf_event_attr stalls = must(encode_counter("cycle_activity.stalls_mem_any"));
    EXPECT_EQ(stalls.type, PERF_TYPE_RAW);
    // Event 0xa3, unit mask 0x14 and counter mask 20, beside the bits that the kernel sets itself.
    EXPECT_EQ(stalls.config & 0xff00ffff, 0x140014a3U);
    EXPECT_FALSE(stalls.exclude_kernel);
    EXPECT_EQ(encode_counter("no_such_event").status().code(), Code::kNotFound);
}

}  // namespace
}  // namespace iolens::test
