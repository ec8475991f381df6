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

/// A positive duration: 500ms, 10s, 1h30m, 7d, or a number of seconds.
StatusOr<Duration> parse_duration(const std::string& text);

/// Local time, as 2026-12-24 03:12:00.
std::string format_time(Time time);
std::string format_rfc3339(Time time);

/// To the second from ten seconds up, and to the millisecond below.
std::string format_duration(Duration duration);

}  // namespace iolens
