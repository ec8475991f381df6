#include "lib/query/locks.h"

#include <gmock/gmock.h>

#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

/// The rows for mutexes whose exact total is `total`, and whose samples estimate `locks`.
std::map<std::string, Measure> fitted(const Measure& total,
                                      const std::map<std::string, Measure>& locks) {
    Profile profile = empty_block_profile();
    Table& table = profile.add_table({.name = "lock",
                                      .event = "lock",
                                      .unit = "ns",
                                      .labels = {"host", "lock", "class", "type", "caller"},
                                      .total_labels = {"host", "type"},
                                      .covered = absl::Seconds(10)});
    const Labels type = {{"host", "db1"}, {"type", "mutex"}};
    table.totals[{.labels = profile.dictionary.intern(type)}] = total;
    for (const auto& [lock, measure] : locks) {
        Labels labels = type;
        labels.insert(labels.end(), {{"lock", lock}, {"class", lock}, {"caller", "take"}});
        table.samples[{.labels = profile.dictionary.intern(labels)}] = measure;
    }
    std::map<std::string, Measure> rows;
    const LockView view = must(make_lock_view(profile, "lock", {}));
    for (const LockRow& row : view.rows) rows[row.lock] = row.waits;
    return rows;
}

TEST(LockView, DividesTheExactTotalAsTheSamplesDo) {
    const auto rows = fitted({.count = 80, .sum = 8000, .max = 100},
                             {{"a", {.count = 30, .sum = 3000, .max = 100, .samples = 3}},
                              {"b", {.count = 10, .sum = 1000, .max = 100, .samples = 1}}});
    EXPECT_EQ(rows.at("a").count, 60U);
    EXPECT_EQ(rows.at("a").sum, 6000U);
    EXPECT_EQ(rows.at("b").count, 20U);
    EXPECT_EQ(rows.at("b").sum, 2000U);
}

TEST(LockView, AWaitThatWasSeenIsNeverScaledAway) {
    const auto rows = fitted({.count = 31, .sum = 8000, .max = 5000},
                             {{"rare", {.count = 1, .sum = 5000, .max = 5000, .samples = 1}},
                              {"busy", {.count = 100, .sum = 10'000, .max = 100, .samples = 1}}});
    EXPECT_EQ(rows.at("rare").count, 1U);
    EXPECT_EQ(rows.at("rare").sum, 5000U);
    EXPECT_EQ(rows.at("busy").count, 30U);
    EXPECT_EQ(rows.at("busy").sum, 3000U);
}

}  // namespace
}  // namespace iolens::test
