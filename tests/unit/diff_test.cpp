#include <gmock/gmock.h>

#include "cli/render/diff_text.h"
#include "cli/render/json.h"
#include "tests/support/daemon.h"
#include "tests/unit/golden.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

DiffSide side(const std::map<std::string, int>& samples, double ios) {
    Profile profile = empty_block_profile();
    for (const auto& [stack, count] : samples)
        for (int i = 0; i < count; ++i) add_sample(profile, stack, 1000);
    return {must(make_report(profile, ReportSpec::flat("", {}, {"symbol"}))), ios};
}

Diff diff_by(const std::string& method) {
    // Twice the load, and `lock` has got worse on top of that.
    return must(make_diff(side({{"copy", 600}, {"lock", 400}, {"gone", 2}}, 100),
                          side({{"copy", 1210}, {"lock", 1600}, {"new", 1}}, 200),
                          must(DiffMethod::parse(method))));
}

Json row_by(const std::string& method, const std::string& symbol) {
    return row(Json::parse(diff_json(diff_by(method))), {{"symbol", symbol}});
}

TEST(Diff, ComputesAsPerfDoes) {
    EXPECT_NEAR(row_by("delta", "lock")["delta"].get<double>(),
                100 * (1600.0 / 2811 - 400.0 / 1002), 1e-9);
    EXPECT_EQ(row_by("ratio", "lock")["ratio"], 4);
    EXPECT_EQ(row_by("ratio", "new")["ratio"], Json());
    EXPECT_EQ(row_by("wdiff:3,2", "lock")["wdiff"], 2 * 1'600'000 - 3 * 400'000);
    const TimeZone zone("UTC");
    expect_golden("diff.txt", diff_text(diff_by("delta-abs")) + diff_text(diff_by("per-io")));
}

TEST(Diff, PerIoALoadIsNoRegression) {
    EXPECT_EQ(row_by("per-second", "copy")["within_error"], false);
    EXPECT_EQ(row_by("per-io", "copy")["within_error"], true);
    EXPECT_EQ(row_by("per-io", "lock")["within_error"], false);
    EXPECT_EQ(row_by("per-io", "new")["within_error"], true);
}

TEST(Diff, AboutOneInTwentyEqualRowsFallsOutsideTheError) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    std::map<std::string, int> draws[2];
    for (auto& samples : draws)
        for (int i = 0; i < 20'000; ++i) ++samples[std::to_string(random() % 400)];
    const Diff diff = must(make_diff(side(draws[0], 1), side(draws[1], 1), {}));
    EXPECT_THAT(std::ranges::count(diff.rows, std::optional(false), &DiffRow::within_error),
                testing::AllOf(testing::Ge(8), testing::Le(35)));
}

}  // namespace
}  // namespace iolens::test
