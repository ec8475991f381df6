#pragma once

#include <cstdint>

namespace iolens {

/// A place in the stream of drains that no clock step can confuse.
struct Cursor {
    uint64_t run = 0;       // when the daemon started, in nanoseconds
    uint64_t position = 0;  // drains since that start
};

}  // namespace iolens
