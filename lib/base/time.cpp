#include "lib/base/time.h"

#include <chrono>

#include <absl/strings/numbers.h>

namespace iolens {

Time wall_time() {
    return absl::UnixEpoch() +
           absl::FromChrono(std::chrono::system_clock::now().time_since_epoch());
}

Duration monotonic_time() {
    return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

StatusOr<Duration> parse_duration(const std::string& text) {
    constexpr Duration kLongest = absl::Hours(24 * 365 * 50);
    Duration duration;
    double number = 0;
    if (absl::SimpleAtod(text, &number))
        duration = absl::Seconds(number);
    else if (text.ends_with('d') && absl::SimpleAtod(text.substr(0, text.size() - 1), &number))
        duration = absl::Hours(24) * number;
    else if (!absl::ParseDuration(text, &duration))
        duration = absl::ZeroDuration();
    if (duration <= absl::ZeroDuration() || duration > kLongest)
        return error(Code::kInvalidArgument, "'{}' is not a duration such as 30s, 5m, 2h or 7d",
                     text);
    return duration;
}

std::string format_time(Time time) {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S", time, absl::LocalTimeZone());
}

std::string format_rfc3339(Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

std::string format_duration(Duration duration) {
    const Duration unit = duration >= absl::Seconds(10) ? absl::Seconds(1) : absl::Milliseconds(1);
    return absl::FormatDuration(absl::Floor(duration + unit / 2, unit));
}

}  // namespace iolens
