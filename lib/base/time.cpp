#include "lib/base/time.h"

#include <chrono>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

namespace iolens {

Time wall_time() {
    return absl::UnixEpoch() +
           absl::FromChrono(std::chrono::system_clock::now().time_since_epoch());
}

Duration monotonic_time() {
    return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

Duration jiffy() {
    timespec length{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &length);
    return absl::DurationFromTimespec(length);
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

absl::TimeZone local_zone() {
    absl::TimeZone zone;
    absl::LoadTimeZone("libc:localtime", &zone);
    return zone;
}

Status check_local_zone() {
    const char* setting = std::getenv("TZ");
    const std::string name(absl::StripPrefix(setting ? setting : "", ":"));
    // A rule is a name of three letters or more, or one in angle brackets, and then an offset.
    const auto end = std::ranges::find_if_not(name, absl::ascii_isalpha);
    const bool is_rule =
        name.starts_with('<') || (end - name.begin() >= 3 && end != name.end() &&
                                  (absl::ascii_isdigit(*end) || *end == '+' || *end == '-'));
    if (absl::TimeZone zone; name.empty() || is_rule || absl::LoadTimeZone(name, &zone)) return {};
    return error(Code::kNotFound,
                 "TZ={} is no time zone that this machine knows, so times are in UTC", name);
}

std::string format_time(Time time) {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S", time, local_zone());
}

std::string format_time_and_zone(Time time) {
    return format_time(time) + ' ' +
           (check_local_zone().ok() ? absl::FormatTime("%Z", time, local_zone()) : "UTC");
}

std::string format_microseconds(Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone());
}

std::string format_rfc3339(Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

std::string format_duration(Duration duration) {
    const Duration unit = duration >= absl::Seconds(10) ? absl::Seconds(1) : absl::Milliseconds(1);
    return absl::FormatDuration(absl::Floor(duration + unit / 2, unit));
}

}  // namespace iolens
