#pragma once

#include "lib/base/time.h"

namespace iolens {

inline constexpr Duration kDefaultRange = absl::Minutes(5);

/// Nanoseconds since the Unix epoch or, if negative, before now; 0 is unset. An age stays relative
/// so that the daemon's clock decides it, not the laptop's.
struct TimeRange {
    int64_t since = 0;
    int64_t until = 0;

    /// Its start and end. Without a start, it has that length.
    std::pair<Time, Time> resolve(Time now, Duration length = kDefaultRange) const;
};

/// Each is empty, "now", an age (15m), a time of day (03:12, the latest there has been), a local
/// date with or without a time, RFC 3339, or Unix seconds.
StatusOr<TimeRange> parse_range(const std::string& since, const std::string& until, Time now,
                                absl::TimeZone zone);

}  // namespace iolens
