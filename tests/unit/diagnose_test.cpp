#include "lib/diagnose/diagnose.h"

#include <gmock/gmock.h>

#include "cli/render/explain_text.h"
#include "lib/query/layers.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Load {
    std::string device;
    std::string comm;
    double milliseconds;
    double depth = 1;
};

/// Ten seconds of reads.
Profile reading(const std::vector<Load>& loads) {
    Profile profile = empty_block_profile();
    Table& block = profile.tables[0];
    block.total_labels = {"host", "device", "op"};
    block.labels = {"host", "device", "op", "comm", "pid"};
    for (const auto& [device, comm, milliseconds, depth] : loads) {
        const Measure measure{.count = static_cast<uint64_t>(1e4 * depth / milliseconds),
                              .sum = static_cast<uint64_t>(1e10 * depth)};
        Labels labels{{"host", "db1"}, {"device", device}, {"op", "read"}};
        block.totals[{.labels = profile.dictionary.intern(labels)}].merge(measure);
        labels.insert(labels.end(), {{"comm", comm}, {"pid", comm}});
        block.samples[{.labels = profile.dictionary.intern(labels)}].merge(measure);
    }
    return profile;
}

std::vector<std::string> causes(const std::vector<Load>& before, const std::vector<Load>& now) {
    const Profile earlier = reading(before), later = reading(now);
    std::vector<std::string> found;
    for (const Finding& finding : must(diagnose({&later, 1}, {&earlier, 1}, {})).findings)
        found.push_back(finding.cause);
    return found;
}

TEST(Diagnose, ADiskBesideOneFasterModelIsSlowOnlyIfItHasSlowedOrIsOutvoted) {
    std::vector<Load> mixed = {{"sda", "db", 0.2}, {"sdb", "db", 8}};
    EXPECT_THAT(causes(mixed, mixed), IsEmpty());
    EXPECT_THAT(causes(mixed, {{"sda", "db", 0.2}, {"sdb", "db", 80}}), ElementsAre("slow-device"));
    mixed.push_back({"sdc", "db", 0.2});
    EXPECT_THAT(causes(mixed, mixed), ElementsAre("slow-device"));
}

TEST(Diagnose, ANeighbourIsNoisyOnlyIfItsVictimIsSlower) {
    const std::vector<Load> alone = {{"sda", "db", 0.1}};
    EXPECT_THAT(causes(alone, {{"sda", "db", 0.1}, {"sda", "backup", 0.1, 32}}), IsEmpty());
    EXPECT_THAT(causes(alone, {{"sda", "db", 0.9}, {"sda", "backup", 0.9, 32}}),
                ElementsAre("noisy-neighbour"));
}

TEST(Diagnose, ANeighbourThatWasThereIsNotWhatSlowedTheDevice) {
    EXPECT_THAT(causes({{"sda", "db", 0.5}, {"sda", "backup", 0.5, 32}},
                       {{"sda", "db", 20}, {"sda", "backup", 20, 32}}),
                ElementsAre("slow-device"));
}

TEST(Diagnose, AVirtualCpusFewLongSpinsAreACaveatAndNoFinding) {
    const auto is_found = [](const char* slow_path, uint64_t per_second, uint64_t each_ns) {
        Profile profile{empty_block_profile().coverage};
        Dictionary& dictionary = profile.dictionary;
        Table& table = profile.add_table(
            {"lock", "lock", "ns", {"class", "lock", "type"}, {}, absl::Seconds(10)});
        const Stack stack{dictionary.frames.intern(
            Frame{.symbol = dictionary.intern(slow_path), .kernel = true})};
        const Labels labels{{"class", "pool"}, {"lock", "pool"}, {"type", "spinlock"}};
        Measure& spins =
            table.samples[{dictionary.stacks.intern(stack), dictionary.intern(labels)}];
        spins = {.count = 10 * per_second, .sum = 10 * per_second * each_ns, .max = each_ns};
        spins.histogram.add(Histogram::index_of(each_ns), spins.count);
        const Diagnosis diagnosis = must(diagnose({&profile, 1}, {}, {}));
        EXPECT_EQ(diagnosis.findings.size() + diagnosis.caveats.size(), 1U);
        return !diagnosis.findings.empty();
    };
    EXPECT_TRUE(is_found("native_queued_spin_lock_slowpath", 1000, 200'000));
    EXPECT_FALSE(is_found("__pv_queued_spin_lock_slowpath", 1000, 200'000));
    EXPECT_TRUE(is_found("__pv_queued_spin_lock_slowpath", 30'000, 7000));
    EXPECT_TRUE(is_found("__pv_queued_spin_lock_slowpath", 1000, 4'000'000));
}

TEST(Diagnose, ReclaimThatAThreadAsksForIsNoWaitForMemory) {
    const auto wait_under = [](const char* caller) {
        Dictionary dictionary;
        Stack stack;
        for (const char* function : {"shrink_node", caller})
            stack.push_back(dictionary.frames.intern(
                Frame{.symbol = dictionary.intern(function), .kernel = true}));
        return wait_in(dictionary, dictionary.stacks.intern(stack));
    };
    EXPECT_EQ(wait_under("try_charge_memcg"), Wait::kReclaim);
    EXPECT_EQ(wait_under("memory_reclaim"), Wait::kOther);
    EXPECT_EQ(wait_under("user_proactive_reclaim"), Wait::kOther);
}

TEST(Diagnose, AnEventThatRestedThroughoutIsNotMeasured) {
    Profile profile = reading({{"sda", "db", 1}});
    profile.add_table(
        {.name = "offcpu", .event = "offcpu", .unit = "ns", .capped = absl::Seconds(10)});
    const Diagnosis diagnosis = must(diagnose({&profile, 1}, {}, {}));
    EXPECT_THAT(diagnosis.not_measured, testing::Contains("offcpu"));
    EXPECT_THAT(diagnosis.caveats, ElementsAre(HasSubstr("--hook-cap rested offcpu")));
    EXPECT_THAT(diagnosis.now.time, IsEmpty());
}

TEST(Diagnose, SaysWhatLimitsItsFindings) {
    Profile profile = reading({{"sda", "db", 1}});
    profile.tables[0].losses = {{"samples_full", 5000}, {"recursion", 1}};
    profile.add_table({"offcpu", "offcpu", "ns", {"host"}, {}, absl::Seconds(2)});
    EXPECT_THAT(
        must(diagnose({&profile, 1}, {}, {{"device", "sda"}})).caveats,
        ElementsAre(HasSubstr("device=sda does not narrow offcpu"), HasSubstr("samples_full 5000"),
                    HasSubstr("offcpu was on for only 2s")));
}

MadeUp throttled(const std::string& by, const std::string& leaf = "blk_mq_submit_bio") {
    MadeUp host;
    host.add("block.stage", "main;k:" + leaf,
             {{"comm", "db"}, {"pid", "7"}, {"device", "sda"}, {"stage", "throttle"}, {"by", by}},
             100, 5e6);
    return host;
}

TEST(Diagnose, EachThrottleHasItsOwnCauseAndAdvice) {
    for (const auto& [by, cause, advice] :
         {std::tuple("wbt", "writeback-throttled", "wbt_lat_usec"),
          {"iocost", "io-throttled", "io.weight"},
          {"io.latency", "io-throttled", "io.latency"},
          {"limit", "io-throttled", "io.max"}}) {
        const Finding finding = throttled(by).explain().findings.at(0);
        EXPECT_EQ(finding.cause, cause);
        EXPECT_THAT(finding.advice, HasSubstr(advice));
        EXPECT_EQ(finding.cost, 500e6);
    }
}

TEST(Diagnose, AThrottleThatWasStoredWithoutItsNameIsToldByStacks) {
    EXPECT_THAT(throttled("", "__blk_throtl_bio").explain().findings.at(0).advice,
                HasSubstr("io.max"));
    MadeUp host = throttled("");
    EXPECT_THAT(host.explain().findings.at(0).summary, HasSubstr("wbt, iocost or io.latency"));
    host.add("offcpu", "main;k:wbt_wait;k:rq_qos_wait", {{"comm", "db"}, {"state", "io"}}, 100,
             5e6);
    EXPECT_THAT(host.causes(), ElementsAre("writeback-throttled"));
}

TEST(Diagnose, TheQueueOfALimitIsLaidToWhoeverWaitsWithoutRequests) {
    MadeUp host;
    host.add("block.stage", "", {{"device", "sda"}, {"op", "read"}, {"stage", "throttle"}}, 1,
             900e6);
    host.profile.tables[2].samples.begin()->second.count = 0;
    for (const auto& [comm, waits] : {std::pair("limited", 190), {"free", 800}})
        host.add("offcpu", "main;k:io_schedule",
                 {{"comm", comm}, {"pid", comm}, {"state", "io"}, {"syscall", "pread64"}}, waits,
                 5e6);
    host.add("block", "main",
             {{"comm", "free"}, {"pid", "free"}, {"device", "sda"}, {"op", "read"}}, 800, 4.9e6);

    EXPECT_EQ(host.explain().findings.at(0).victims, "limited (limited)");
    EXPECT_THAT(host.causes({{"comm", "limited"}}), ElementsAre("io-throttled"));
    EXPECT_THAT(host.causes({{"comm", "free"}}), IsEmpty());
    EXPECT_THAT(explain_text(host.explain({{"comm", "free"}}), true),
                HasSubstr("No cause is certain"));
}

TEST(Diagnose, OfTwoLimitsEachIsLaidToThoseWhoUseItsDevice) {
    MadeUp host;
    for (const char* device : {"sda", "sdb"})
        host.add("block.stage", "", {{"device", device}, {"op", "read"}, {"stage", "throttle"}}, 1,
                 900e6);
    for (auto& [key, queue] : host.profile.tables[2].samples) queue.count = 0;
    for (const auto& [comm, device] : {std::pair("db", "sda"), {"backup", "sdb"}})
        host.add("offcpu", "main;k:io_schedule",
                 {{"comm", comm}, {"pid", comm}, {"state", "io"}, {"syscall", "pread64"}}, 190, 5e6)
            .add("block", "main",
                 {{"comm", comm}, {"pid", comm}, {"device", device}, {"op", "read"}}, 100, 1e4);

    ASSERT_EQ(host.explain().findings.size(), 2U);
    for (const Finding& finding : host.explain().findings)
        EXPECT_THAT(finding.summary, HasSubstr(finding.victims == "db (db)" ? "sda" : "sdb"));
    const Diagnosis of_db = host.explain({{"comm", "db"}});
    ASSERT_EQ(of_db.findings.size(), 1U);
    EXPECT_THAT(of_db.findings[0].summary, HasSubstr("sda"));
}

TEST(Diagnose, AnIoUringWorkerWaitsForItsProgramAndAKernelThreadDoesNot) {
    const auto host = [](const std::string& comm, const std::string& kind) {
        MadeUp made;
        made.add("cpu", "main", {{"comm", "db"}, {"pid", "7"}}, 1, 20e6)
            .add("offcpu", "k:ext4_sync_file;k:jbd2_log_wait_commit",
                 {{"comm", comm}, {"pid", "7"}, {"kind", kind}, {"syscall", "kthread"}}, 100, 5e6);
        return made;
    };
    EXPECT_THAT(host("iou-wrk-7", "io-worker").causes(), ElementsAre("journal-wait"));
    EXPECT_THAT(host("iou-wrk-7", "io-worker").causes({{"comm", "db"}}),
                ElementsAre("journal-wait"));
    EXPECT_THAT(host("iou-wrk-7", "").causes(), ElementsAre("journal-wait"));
    EXPECT_THAT(host("kworker/0:1", "kernel").causes(), IsEmpty());
}

TEST(Diagnose, ADevicesLineHasAllItsLoadWhoeverIsAskedAbout) {
    const Profile profile =
        reading({{"sda", "db", 1}, {"sda", "backup", 1, 3}, {"sdb", "backup", 1}});
    const Diagnosis diagnosis = must(diagnose({&profile, 1}, {}, {{"comm", "db"}}));
    ASSERT_EQ(diagnosis.now.devices.size(), 1U);
    EXPECT_EQ(diagnosis.now.devices[0].iops, 4000);
    EXPECT_EQ(diagnosis.now.devices[0].depth, 4);
    EXPECT_THAT(explain_text(diagnosis, true), testing::ContainsRegex("sda +4000 +4.00 .* 1000\n"));
}

TEST(Diagnose, RareLongWaitsAreCounted) {
    MadeUp host;
    host.add("offcpu", "main;k:jbd2_log_wait_commit", {{"comm", "db"}, {"syscall", "fsync"}}, 0.2,
             4e9);
    EXPECT_THAT(host.explain().findings.at(0).evidence.at(0),
                testing::StartsWith("2 waits in all, of 4.00 s"));
}

}  // namespace
}  // namespace iolens::test
