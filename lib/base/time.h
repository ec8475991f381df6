#pragma once

#include <string>

#include <absl/time/clock.h>
#include <absl/time/time.h>

#include "lib/base/status.h"

namespace iolens {

using absl::Duration;
using absl::Time;

/// The wall clock, read anew: absl::Now() extrapolates, and so is slow to see a step.
Time wall_time();

/// CLOCK_MONOTONIC, which the kernel stamps requests with.
Duration monotonic_time();

/// The length of the kernel's tick.
Duration jiffy();

inline Time nearest_second(Time time) {
    return absl::FromUnixSeconds(absl::ToUnixSeconds(time + absl::Milliseconds(500)));
}

/// A positive duration: 500ms, 10s, 1h30m, 7d, or a number of seconds.
StatusOr<Duration> parse_duration(const std::string& text);

/// The C library's, which also reads a POSIX rule such as JST-9 in TZ.
absl::TimeZone local_zone();
/// Fails on a TZ that is neither a known zone nor a rule, and so is taken for UTC.
Status check_local_zone();

/// Local time, as 2026-12-24 03:12:00.
std::string format_time(Time time);
std::string format_time_and_zone(Time time);
std::string format_rfc3339(Time time);
/// That, to the microsecond.
std::string format_microseconds(Time time);

/// To the second from ten seconds up, and to the millisecond below.
std::string format_duration(Duration duration);

}  // namespace iolens
