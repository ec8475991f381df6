#include "daemon/store/timeline.h"

#include <gmock/gmock.h>

#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

void add_slices(Timeline& timeline, int count) {
    for (int64_t i = 0; i < count; ++i) {
        Profile slice = empty_block_profile(10 * i);
        add_total(slice, "sda", 1);
        timeline.add(slice, i % 2 == 1);
    }
}

uint64_t count_between(const Timeline& timeline, int since, int until) {
    const Profile profile = std::move(
        must(timeline.query({absl::FromUnixSeconds(since), absl::FromUnixSeconds(until)}, {}))[0]);
    return profile.tables.empty() ? 0 : profile.tables[0].totals.begin()->second.count;
}

TEST(Timeline, AQueryTakesWholeIntervalsAndTheOpenOne) {
    Timeline timeline;
    add_slices(timeline, 5);
    EXPECT_EQ(count_between(timeline, 0, 50), 5U);
    EXPECT_EQ(count_between(timeline, 20, 21), 2U);
    EXPECT_EQ(count_between(timeline, 39, 99), 3U);
    EXPECT_EQ(count_between(timeline, 50, 99), 0U);
}

TEST(Timeline, MemoryIsBoundedAndASlowReaderSkipsAhead) {
    Timeline timeline(2000);
    add_slices(timeline, 200);
    EXPECT_LT(count_between(timeline, 0, 2000), 50U);
    EXPECT_GT(timeline.next(Timeline::Grain::kInterval, 0, {})->first, 150U);
    EXPECT_EQ(timeline.next(Timeline::Grain::kInterval, 200, {}), nullptr);
}

}  // namespace
}  // namespace iolens::test
