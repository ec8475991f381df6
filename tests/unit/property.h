#pragma once

#include <random>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace iolens::test {

/// Seeded, so that a failure comes back.
inline void for_all(const std::function<void(std::mt19937&)>& property) {
    setenv("RC_PARAMS", "seed=1 max_success=50", 0);
    EXPECT_TRUE(rc::check([&](uint32_t seed) {
        std::mt19937 random(seed);
        property(random);
    }));
}

}  // namespace iolens::test
