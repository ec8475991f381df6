#include "daemon/engine/governor.h"

#include <gtest/gtest.h>

namespace iolens::test {
namespace {

/// Ten seconds of sources that would take so many stacks a second, at a share of 1e-5 each.
Governor after(const std::vector<uint32_t>& demands, Governor governor) {
    for (int second = 0; second < 10; ++second) {
        uint32_t all = 0, most = 0;
        for (const uint32_t demand : demands) {
            all += std::min(demand, governor.limit());
            most = std::max(most, std::min(demand, governor.limit()));
        }
        governor.observe(all * 1e-5, most);
    }
    return governor;
}

TEST(Governor, ThinsTheBusiestSourcesToTheBudgetButNotBelowItsFloorAndRecovers) {
    Governor governor;
    governor.configure(0.005, 2000);
    EXPECT_EQ(after({300, 50}, governor).cost().limit, 0U);

    governor = after({5000, 5000, 50}, governor);
    EXPECT_NEAR(governor.limit(), 225, 5);
    EXPECT_NEAR(governor.cost().share, 0.005, 0.0001);

    governor = after(std::vector<uint32_t>(8, 5000), governor);
    EXPECT_EQ(governor.limit(), 100U);
    EXPECT_EQ(after({10}, governor).limit(), 2000U);
}

}  // namespace
}  // namespace iolens::test
