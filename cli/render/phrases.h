// Wording that the text views share.
#pragma once

#include "lib/base/text.h"
#include "lib/query/report.h"

namespace iolens {

namespace v1 {
class UserStacks;
}

/// "recursion 3, untimed 1", or "none".
std::string describe_losses(const Losses& losses);

/// Lines that start with "# ": the hosts, the time really covered, and its gaps.
std::string describe_coverage(const Coverage& coverage);

/// A line that starts with "# ", if the event did not run for all of the time.
std::string describe_part_time(const Report& report);

/// Whether the numbers are exact or an estimate, and from how many samples.
std::string describe_accuracy(const Report& report);

/// The shares of whole and of named user stacks.
std::string describe_stacks(const StackQuality& quality);
StackQuality quality_of(const v1::UserStacks& stacks);

std::string time_of(auto nanoseconds) {
    return format_nanoseconds(static_cast<double>(nanoseconds));
}

/// "leaf < caller < ...", with at most so many frames.
std::string describe_frames(const std::vector<std::string>& frames, size_t most);

/// The same on whole lines, as many frames as fit.
std::string stack_text(const std::vector<std::string>& stack, size_t margin, size_t most_lines);

double percent(uint64_t part, uint64_t whole);

}  // namespace iolens
