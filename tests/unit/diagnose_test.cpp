#include "lib/diagnose/diagnose.h"

#include <gmock/gmock.h>

#include "lib/query/layers.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"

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

}  // namespace
}  // namespace iolens::test
