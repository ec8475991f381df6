// Profiles for unit tests.
#pragma once

#include <map>
#include <random>

#include "lib/query/report.h"

namespace iolens::test {

inline constexpr Time kStart = absl::FromUnixSeconds(1'800'000'000);

/// A profile of ten seconds with an empty table "block", whose totals have `device`.
Profile empty_block_profile(int64_t start_second = 1'800'000'000);

/// `stack` is "main;write;k:vfs_write", root first, with "k:" before kernel functions.
StackId stack_of(Dictionary& dictionary, const std::string& stack);
void add_sample(Profile& profile, const std::string& stack, uint64_t value,
                const Labels& labels = {{"comm", "db"}, {"device", "sda"}});
void add_total(Profile& profile, const std::string& device, uint64_t value);

Profile random_profile(std::mt19937& random, int rows = 30);

/// As `iolens report` prints it.
std::string text_of(const Report& report);

/// Everything in a profile but the numbering, for comparisons.
std::map<std::string, std::string> contents(const Profile& profile);

}  // namespace iolens::test
