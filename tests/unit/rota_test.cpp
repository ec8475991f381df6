#include "daemon/engine/rota.h"

#include <random>

#include <gmock/gmock.h>

namespace iolens::test {
namespace {

using testing::ElementsAre;

TEST(Rota, OnlyTheCostliestSourcesRestAndNoneForLongerThanTheLongestRound) {
    EXPECT_THAT(fit_rounds({2, 0, 3}, 10), ElementsAre(1, 1, 1));
    EXPECT_THAT(fit_rounds({40, 2, 8}, 10), ElementsAre(10, 1, 2));
    EXPECT_THAT(fit_rounds({1e6, 0}, 10), ElementsAre(Rota::kLongestRound, 1));
    EXPECT_THAT(fit_rounds({0}, 0), ElementsAre(1));
}

TEST(Rota, WeightedTurnsEstimateAPeriodicLoadAndKeepToTheRoom) {
    constexpr int kSeconds = 200'000;
    constexpr double kRoom = 5;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    Rota rota;
    double truth = 0, estimate = 0, spent = 0;
    for (int second = 0; second < kSeconds; ++second) {
        // Turns at a fixed place in their rounds would keep in step with this.
        const double load = second % 4 == 0 ? 20 : 16;
        truth += load;
        if (rota.running()) {
            estimate += load * rota.length();
            spent += load;
            rota.spend(load);
        }
        rota.advance(fit_rounds({rota.demand()}, kRoom).front(), random());
    }
    EXPECT_NEAR(estimate / truth, 1, 0.005);
    EXPECT_LT(spent / kSeconds, kRoom);
    EXPECT_GT(spent / kSeconds, 0.7 * kRoom);
}

}  // namespace
}  // namespace iolens::test
