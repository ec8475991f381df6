// Whether others' requests are what a victim's own wait behind.
#pragma once

#include "lib/diagnose/stall.h"

namespace iolens {

// A noisy neighbour keeps this many requests in flight, and this many times the victim's.
inline constexpr double kLeastDepth = 4;
inline constexpr double kTimesTheVictims = 6;
inline constexpr double kLeastSlowdown = 1.5;

/// Waits that take so many times as long as they did have a cause that is new.
inline constexpr double kClearSlowdown = 4;
/// Flash takes this long for a read that it has to itself.
inline constexpr double kFastAnyway = 100e3;

enum class Crowding {
    kNone,
    kToBlame,
    kAsBefore,  // others fill the queue, but sent as much while the victim was well
};

Crowding crowding_of(const Inquiry& inquiry, const Stall& stall, const Queue& queue);

/// Whether a load asks no more of its device than it did. Its depth alone does not tell, since
/// that grows with whatever slows the device, such as the bytes a second that another load has
/// added.
bool asks_no_more(const Traffic& now, const Traffic& then, double added_by_another = 0);

}  // namespace iolens
