#include "daemon/alert/baseline.h"

namespace iolens {
namespace {

constexpr Duration kRecent = absl::Hours(1);
constexpr size_t kMostRecent = 360;
constexpr Duration kShown = absl::Minutes(5);
constexpr size_t kTrustedDays = 3;
constexpr int32_t kIncidentHours = 7 * 24;

int32_t hour_of(Time time) {
    return static_cast<int32_t>(absl::ToUnixSeconds(time) / 3600);
}

Baseline::Usual median(std::vector<Baseline::Usual> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle, {}, &Baseline::Usual::value);
    return *middle;
}

}  // namespace

void Baseline::learn(Span span, double value, Verdict verdict) {
    if (verdict == Verdict::kCalm) {
        recent_.push_back({value, span});
        while (recent_.size() > kMostRecent ||
               (recent_.size() > kWarmUp &&
                absl::AbsDuration(span.end - recent_.front().when.end) > kRecent))
            recent_.pop_front();
    }
    if (span.length() > 2 * absl::Hours(1)) return;  // it says nothing of the time of day

    const int32_t number = hour_of(span.start + span.length() / 2);
    while (!hours_.empty() && hours_.back().number > number)
        hours_.pop_back();  // the clock went back
    while (!hours_.empty() && hours_.front().number < number - kDays * 24 - 1) hours_.pop_front();
    if (hours_.empty() || hours_.back().number != number) hours_.push_back({number, 0, 0, false});
    Hour& hour = hours_.back();
    const auto seconds = static_cast<float>(absl::ToDoubleSeconds(span.length()));
    hour.seconds += seconds;
    if (seconds > 0) hour.mean += (static_cast<float>(value) - hour.mean) * seconds / hour.seconds;
    hour.incident |= verdict == Verdict::kIncident;
}

std::optional<Baseline::Usual> Baseline::recent() const {
    if (recent_.size() < kWarmUp) return std::nullopt;
    // Back to the last incident, and no further.
    Span calm = recent_.back().when;
    for (auto earlier = recent_.rbegin() + 1;
         earlier != recent_.rend() && earlier->when.end == calm.start && calm.length() < kShown;
         ++earlier)
        calm.start = earlier->when.start;
    return Usual{median({recent_.begin(), recent_.end()}).value, calm};
}

/// Each day's highest of three hours, since a morning's load does not come at the same minute.
std::vector<Baseline::Usual> Baseline::same_time_of_day(Time time) const {
    const int32_t now = hour_of(time);
    std::vector<Usual> days;
    for (int32_t then = now - 24; then >= now - kDays * 24; then -= 24) {
        const Hour* highest = nullptr;
        for (auto hour = std::ranges::lower_bound(hours_, then - 1, {}, &Hour::number);
             hour != hours_.end() && hour->number <= then + 1; ++hour)
            if ((!hour->incident || now - hour->number > kIncidentHours) &&
                (!highest || hour->mean > highest->mean))
                highest = &*hour;
        if (!highest) continue;
        const Time start = absl::UnixEpoch() + absl::Hours(highest->number);
        days.push_back({highest->mean, {start, start + absl::Hours(1)}});
    }
    return days;
}

std::optional<Baseline::Usual> Baseline::at(Time time) const {
    const std::vector<Usual> days = same_time_of_day(time);
    if (days.size() >= kTrustedDays) return median(days);
    std::optional<Usual> usual = recent();
    for (const Usual& day : days)
        if (!usual || day.value > usual->value) usual = day;
    return usual;
}

}  // namespace iolens
