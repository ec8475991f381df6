#include <gmock/gmock.h>

#include "bpf/abi.h"
#include "iolens/v1/profile.pb.h"
#include "lib/profile/codec.h"
#include "lib/profile/merge.h"
#include "tests/support/shell.h"
#include "tests/unit/property.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(Histogram, QuantilesAreWithinSevenPercentFromAMicrosecondToAMinute) {
    for (uint64_t value = 1000; value <= 60'000'000'000; value += value / 97) {
        Histogram histogram;
        histogram.add(Histogram::index_of(value), 1);
        const auto truth = static_cast<double>(value);
        ASSERT_NEAR(static_cast<double>(histogram.quantile(0.5)), truth, 0.07 * truth);
    }
}

TEST(Histogram, QuantilesFollowTheCounts) {
    Histogram histogram;
    histogram.add(7, 1);
    histogram.add(1, 90);
    histogram.add(4, 9);
    EXPECT_EQ(histogram.quantile(0.9), 1U);
    EXPECT_EQ(histogram.quantile(0.99), 4U);
    EXPECT_EQ(histogram.quantile(0.999), 7U);
}

TEST(Histogram, TheKernelUsesTheSameBuckets) {
    for (uint32_t bucket = 0; bucket < abi::HISTOGRAM_BUCKETS; ++bucket) {
        for (const uint64_t value :
             {Histogram::lower_bound(bucket), Histogram::lower_bound(bucket + 1) - 1}) {
            ASSERT_EQ(Histogram::index_of(value), bucket);
            ASSERT_EQ(abi::histogram_bucket(value), bucket);
        }
    }
    EXPECT_EQ(abi::histogram_bucket(UINT64_MAX), abi::HISTOGRAM_BUCKETS - 1U);
}

TEST(Merge, IsAssociativeAndCommutative) {
    for_all([](std::mt19937& random) {
        const Profile a = random_profile(random), b = random_profile(random),
                      c = random_profile(random);
        Profile left, inner, right;
        for (const Profile* part : {&a, &b, &c}) merge(left, *part);
        for (const Profile* part : {&c, &b}) merge(inner, *part);
        for (const Profile* part : {static_cast<const Profile*>(&inner), &a}) merge(right, *part);
        RC_ASSERT(contents(left) == contents(right));
    });
}

TEST(Merge, AddsMeasuresAndShowsGaps) {
    Profile sum;
    for (const int start : {100, 130, 110}) {
        Profile interval = empty_block_profile(start);
        add_total(interval, "sda", start);
        merge(sum, interval);
    }
    const Measure& total = sum.tables[0].totals.begin()->second;
    EXPECT_EQ(std::tuple(total.count, total.sum, total.max), std::tuple(3, 340, 130));
    EXPECT_EQ(sum.tables[0].covered, absl::Seconds(30));
    EXPECT_THAT(sum.coverage.gaps(),
                testing::ElementsAre(Span{absl::FromUnixSeconds(120), absl::FromUnixSeconds(130)}));
}

TEST(Histogram, AMergeIsTheSameAsAddingEachBucket) {
    for_all([](std::mt19937& random) {
        Histogram first, second, added;
        for (Histogram* part : {&first, &second}) {
            for (size_t i = random() % 20; i > 0; --i) {
                const uint32_t bucket = random() % 30;
                part->add(bucket, i);
                added.add(bucket, i);
            }
        }
        first.merge(second);
        RC_ASSERT(first == added);
    });
}

TEST(Split, PartsAreSmallAndMergeBackIntoTheWhole) {
    for_all([](std::mt19937& random) {
        const Profile whole = random_profile(random, 100);
        Decoder merged;
        int parts = 0;
        encode_in_parts(whole, 2000, [&](const v1::Profile& part, bool) {
            RC_ASSERT(part.ByteSizeLong() < 2500U);
            RC_ASSERT(merged.add_part(part).ok());
            return ++parts > 0;
        });
        RC_ASSERT(parts > 1);
        RC_ASSERT(contents(merged.profile) == contents(whole));
    });
}

TEST(Recording, RoundTrips) {
    for_all([](std::mt19937& random) {
        const Profile profile = random_profile(random);
        RC_ASSERT(contents(must(from_recording(to_recording(profile)))) == contents(profile));
    });
}

TEST(Recording, DamageIsNeverMisread) {
    for_all([](std::mt19937& random) {
        const Profile profile = random_profile(random);
        std::string bytes = to_recording(profile);
        RC_ASSERT(!from_recording(bytes.substr(0, random() % bytes.size())).ok());
        bytes[random() % bytes.size()] ^= 0x10;
        const auto damaged = from_recording(bytes);
        if (damaged.ok()) RC_ASSERT(contents(*damaged) == contents(profile));
    });
}

TEST(Recording, ANewerFormatAsksForAnUpgrade) {
    std::string bytes = to_recording({});
    bytes[7] = 2;
    EXPECT_THAT(message(from_recording(bytes).status()), HasSubstr("upgrade"));
}

TEST(Decode, RefusesAnIndexOutOfRange) {
    Profile profile = empty_block_profile();
    add_sample(profile, "main", 1);
    v1::Profile encoded;
    encode(profile, encoded);
    encoded.mutable_stacks(1)->add_frames(99);
    EXPECT_THAT(message(Decoder().add(encoded)), HasSubstr("out of range"));
}

}  // namespace
}  // namespace iolens::test
