#include "lib/base/moment.h"

#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

namespace iolens {
namespace {

std::optional<Time> match(const std::string& text, std::initializer_list<const char*> formats) {
    for (const char* format : formats)
        if (Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
    return std::nullopt;
}

/// `wall` is what a clock in the zone showed, held as if that were UTC. It tries the offsets of the
/// days around, since Abseil takes every hour of the C library's zone for one that is repeated.
StatusOr<Time> in_zone(Time wall, absl::TimeZone zone, const std::string& text) {
    const auto by_offset_at = [&](Time time) { return wall - absl::Seconds(zone.At(time).offset); };
    const Time before = by_offset_at(wall - absl::Hours(24));
    std::set<Time> moments;
    for (const Time moment : {before, by_offset_at(wall + absl::Hours(24))})
        if (by_offset_at(moment) == moment) moments.insert(moment);
    if (moments.size() == 1) return *moments.begin();
    return error(Code::kInvalidArgument,
                 "'{}' happened {} because the clocks changed: give its offset, as in {}", text,
                 moments.empty() ? "never" : "twice",
                 absl::FormatTime("%Y-%m-%dT%H:%M:%S%Ez", before, zone));
}

/// A time of day is the first after `after`, if that is given.
StatusOr<Time> parse_absolute(const std::string& text, Time now, absl::TimeZone zone,
                              std::optional<Time> after) {
    constexpr double kEarliestUnix = 1e8;
    constexpr double kLatestUnix = 9e9;
    if (double seconds = 0; absl::SimpleAtod(std::string(absl::StripPrefix(text, "@")), &seconds)) {
        if (seconds >= kEarliestUnix && seconds < kLatestUnix)
            return absl::UnixEpoch() + absl::Seconds(seconds);
        return error(Code::kInvalidArgument,
                     "'{}' is not Unix time in seconds; an age needs a unit, as in 15m", text);
    }
    const std::string spaced = absl::StrReplaceAll(text, {{"T", " "}, {"t", " "}});
    if (const auto exact = match(
            spaced, {"%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d %H:%M%Ez", "%Y-%m-%d %H:%M:%E*S %Ez"}))
        return *exact;
    if (const auto wall = match(spaced, {"%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}))
        return in_zone(*wall, zone, text);
    if (const auto clock = match(text, {"%H:%M:%E*S", "%H:%M"})) {
        const absl::TimeZone utc = absl::UTCTimeZone();
        const Time anchor = absl::FromCivil(absl::ToCivilSecond(after.value_or(now), zone), utc);
        Time wall =
            absl::FromCivil(absl::ToCivilDay(anchor, utc), utc) + (*clock - absl::UnixEpoch());
        if (after && wall <= anchor) wall += absl::Hours(24);
        if (!after && wall > anchor) wall -= absl::Hours(24);
        return in_zone(wall, zone, text);
    }
    return error(Code::kInvalidArgument,
                 "'{}' is not a time such as 15m, 03:12, 2026-12-24 03:12, RFC 3339 or Unix time",
                 text);
}

StatusOr<int64_t> parse_moment(std::string text, Time now, absl::TimeZone zone,
                               std::optional<Time> after) {
    absl::StripAsciiWhitespace(&text);
    if (text.empty() || text == "now") return 0;
    if (absl::ascii_isalpha(text.back()))
        if (const StatusOr<Duration> age = parse_duration(text); age.ok())
            return -absl::ToInt64Nanoseconds(*age);
    ASSIGN_OR_RETURN(const Time time, parse_absolute(text, now, zone, after));
    return std::max<int64_t>(absl::ToUnixNanos(time), 1);
}

}  // namespace

std::pair<Time, Time> TimeRange::resolve(Time now, Duration length) const {
    const auto moment = [&](int64_t ns) {
        return ns <= 0 ? now + absl::Nanoseconds(ns) : absl::FromUnixNanos(ns);
    };
    return {since ? moment(since) : moment(until) - length, moment(until)};
}

StatusOr<TimeRange> parse_range(const std::string& since, const std::string& until, Time now,
                                absl::TimeZone zone) {
    if (since == "now")
        return error(Code::kInvalidArgument, "--since now is an empty range: use iolens watch");
    TimeRange range;
    ASSIGN_OR_RETURN(range.since, parse_moment(since, now, zone, std::nullopt));
    const auto after =
        range.since > 0 ? std::optional(absl::FromUnixNanos(range.since)) : std::nullopt;
    ASSIGN_OR_RETURN(range.until, parse_moment(until, now, zone, after));
    return range;
}

}  // namespace iolens
