#include <gmock/gmock.h>

#include "daemon/store/store.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

TEST(HostApi, AResultAboveTheMessageLimitArrivesWhole) {
    constexpr uint64_t kRows = 20'000;
    const TempDir directory;
    {
        Profile profile{{{{wall_time() - absl::Seconds(20), wall_time() - absl::Seconds(10)}}}};
        Table& table = profile.add_table({"cpu", "cpu", "ns", {"comm"}});
        for (uint64_t i = 0; i < kRows; ++i)  // 10 MB of names
            table.samples[{.labels = profile.dictionary.intern(
                               Labels{{"comm", fmt::format("{:0500}", i)}})}] = {1, i};
        ASSERT_EQ(
            must(Store::open(directory.path(), 1 << 30)).append(std::move(profile), 1, {1, 1}),
            Status());
    }
    const Json report =
        Daemon("--events block --data-dir " + directory.path()).report("-e cpu --sort comm");
    EXPECT_EQ(report["rows"].size(), kRows);
    EXPECT_EQ(report["total"], kRows * (kRows - 1) / 2);
}

}  // namespace
}  // namespace iolens::test
