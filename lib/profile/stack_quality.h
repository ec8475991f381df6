#pragma once

#include "lib/profile/profile.h"

namespace iolens {

/// The outermost frame of a user stack that could not be followed to its start.
inline constexpr std::string_view kTruncated = "[truncated]";

/// Counts of samples that have a user stack.
struct StackQuality {
    uint64_t stacks = 0;
    uint64_t whole = 0;
    uint64_t named = 0;  // in every frame
    uint64_t frames = 0;
    uint64_t named_frames = 0;

    void add(const Dictionary& dictionary, StackId stack, uint64_t samples);
    void add(const Profile& profile);
};

}  // namespace iolens
