// Whether others' requests are what a victim's own wait behind.
#pragma once

#include "lib/diagnose/stall.h"

namespace iolens {

/// Waits that take so many times as long as they did have a cause that is new.
inline constexpr double kClearSlowdown = 4;

enum class Crowding {
    kNone,
    kToBlame,
    kAsBefore,  // others fill the queue, but sent as much while the victim was well
};

Crowding crowding_of(const Inquiry& inquiry, const Stall& stall, const Queue& queue);

/// Whether a load asks no more of its device than it did. Its depth alone does not tell, since
/// that grows with whatever slows the device, such as another load that has grown.
bool asks_no_more(const Traffic& now, const Traffic& then, bool another_has_grown = false);

inline bool moves_more(const Traffic& now, const Traffic& then) {
    return then.bytes > 0 && now.bytes >= 2 * then.bytes;
}

}  // namespace iolens
