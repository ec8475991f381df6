#include "daemon/alert/rule_watcher.h"

#include "daemon/alert/evidence.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

using Verdict = Baseline::Verdict;

constexpr size_t kMostSeries = 1024;
// Of the threshold.
constexpr double kResolvesBelow = 0.6;
constexpr double kNegligible = 0.01;

RuleWatcher::Key key_of(const Alert& alert) {
    RuleWatcher::Key key;
    for (const v1::Label& label : alert.labels()) key.push_back(label.value());
    return key;
}

}  // namespace

std::optional<RuleWatcher::Reading> RuleWatcher::read(const Profile& profile) {
    if (profile.coverage.spans.empty()) return std::nullopt;
    if (rule_.finds_stalls) return read_stalls(profile);
    const StatusOr<Report> report = make_report(profile, rule_.report());
    const bool rested = report.ok() && report->table.rested();
    if (rested && report->rows.empty()) return std::nullopt;
    // Without values, so that an alert does not outlive its event.
    if (!report.ok() || report->duration() <= Duration()) return Reading{profile.coverage.extent()};
    const Statistic& statistic = *rule_.statistic;
    // Waits that outlast a turn of the hook cap are weighted as that turn was.
    last_covered_ = rested ? std::max(last_covered_, report->duration()) : report->duration();
    const double seconds = statistic.per_second ? absl::ToDoubleSeconds(last_covered_) : 1;
    Reading reading{
        profile.coverage.extent(), fmt::to_string(fmt::join(profile.coverage.host_names(), ",")),
        fmt::format("{}{}", statistic.unit.empty() ? report->table.unit : statistic.unit,
                    statistic.per_second ? "/s" : "")};
    now_ = reading.span.end;

    std::vector<std::pair<double, Key>> rows;
    for (const ReportRow& row : report->rows) {
        const Key key(row.keys.begin(), row.keys.end() - 1);
        // A device that gets slower still completes fewer requests, and has not recovered.
        const auto known = series_.find(key);
        if (statistic.per_second || row.self.count >= rule_.least_count ||
            (known != series_.end() && known->second.firing))
            rows.emplace_back(statistic.of(row.self) / seconds, key);
        // A long wait whose time is all here stands for the intervals that it took.
        if (statistic.name == "total" && report->table.unit == "ns" &&
            row.self.max <= row.self.sum && row.self.unended == 0)
            if (const int64_t lasted = absl::Nanoseconds(row.self.max) / last_covered_; lasted > 1)
                reading.intervals[key] = std::min<int64_t>(lasted, rule_.intervals);
    }
    std::ranges::sort(rows, std::greater{});
    for (const auto& [value, key] : rows | std::views::take(kMostSeries / 2)) {
        // Most locks never matter, and one that starts to is then as one never seen.
        if (!statistic.per_second || value > kNegligible * rule_.above)
            series_of(key).mattered_at = now_;
        reading.values[key] = value;
    }
    if (statistic.per_second) {
        for (const auto& [key, series] : series_) reading.values.try_emplace(key, 0);
        never_seen_.learn(reading.span, 0, Verdict::kCalm);
    }
    return reading;
}

RuleWatcher::Reading RuleWatcher::read_stalls(const Profile& profile) {
    Reading reading{.span = profile.coverage.extent(),
                    .host = fmt::to_string(fmt::join(profile.coverage.host_names(), ",")),
                    .unit = "ns/s",
                    .stalls = stalls_.observe(profile)};
    now_ = reading.span.end;
    // A disk that is flooded moves its victim from one kind of wait to the next: that is one alert.
    for (const auto& [key, series] : series_) {
        if (!series.firing || !is_for_a_disk(key.front())) continue;
        for (auto& [own, finding] : std::exchange(reading.stalls, {}))
            reading.stalls.try_emplace(
                is_for_a_disk(own.front()) && own.back() == key.back() ? key : own,
                std::move(finding));
    }
    for (const auto& [key, finding] : reading.stalls) {
        series_of(key).mattered_at = now_;
        reading.values[key] = finding.cost;
    }
    return reading;
}

RuleWatcher::Series& RuleWatcher::series_of(const Key& key) {
    if (const auto known = series_.find(key); known != series_.end()) return known->second;
    if (series_.size() >= kMostSeries) {
        const auto idlest = std::ranges::min_element(series_, {}, [](const auto& entry) {
            return std::pair(entry.second.firing, entry.second.mattered_at);
        });
        if (!idlest->second.firing) series_.erase(idlest);
    }
    return series_[key] = {never_seen_, now_};
}

std::vector<Alert> RuleWatcher::observe(const Profile& profile) {
    std::optional<Reading> reading = read(profile);
    std::vector<Alert> changes;
    if (!reading) return changes;
    if (rule_.judges_cost && rule_.event == "lock"_table && rule_.statistic->name == "total")
        reading->costs = lock_costs(profile, rule_.where, rule_.by);
    for (auto& [key, series] : series_)
        if (judge(key, series, *reading)) changes.push_back(series.alert);
    return changes;
}

double RuleWatcher::floor_of(const Key& key, const Reading& reading) const {
    const auto cost = reading.costs.find(key);
    const auto value = reading.values.find(key);
    if (cost == reading.costs.end() || value == reading.values.end()) return rule_.above;
    // The time waited at which the cost would be `above`.
    return cost->second.total() > 0 ? rule_.above * (value->second / cost->second.total())
                                    : HUGE_VAL;
}

bool RuleWatcher::judge(const Key& key, Series& series, const Reading& reading) {
    const auto found = reading.values.find(key);
    const double value = found == reading.values.end() ? 0 : found->second;
    Alert& alert = series.alert;
    bool changed = false;
    if (!series.firing) {
        changed = series.firing = fires(key, series, reading, value);
    } else {
        const auto usual = series.baseline.at(reading.span.start);
        const double threshold = std::max(floor_of(key, reading),
                                          rule_.growth * (usual ? usual->value : alert.before()));
        alert.set_peak(std::max(alert.peak(), value));
        series.streak = value <= kResolvesBelow * threshold ? series.streak + 1 : 0;
        changed = series.streak >= rule_.intervals;
        if (changed) {
            series.firing = false;
            alert.set_resolved_ns(absl::ToUnixNanos(reading.span.end));
        }
    }
    if (changed) series.streak = 0;
    if (found != reading.values.end() && rule_.growth > 0)
        series.baseline.learn(reading.span, value,
                              series.firing       ? Verdict::kIncident
                              : series.streak > 0 ? Verdict::kSuspect
                                                  : Verdict::kCalm);
    return changed;
}

bool RuleWatcher::fires(const Key& key, Series& series, const Reading& reading, double value) {
    const double floor = floor_of(key, reading);
    const auto usual =
        rule_.growth > 0 && value > floor ? series.baseline.at(reading.span.start) : std::nullopt;
    const double threshold = std::max(floor, usual ? rule_.growth * usual->value : 0);
    if (value <= threshold || (rule_.growth > 0 && !usual)) {
        series.streak = 0;
        return false;
    }

    Alert& alert = series.alert;
    if (series.streak++ == 0) {
        alert.Clear();
        alert.set_since_ns(absl::ToUnixNanos(reading.span.start));
        Span before{reading.span.start - std::max(absl::Minutes(5), reading.span.length()),
                    reading.span.start};
        if (usual) {
            // Just before a step things were as usual; before a creep is noticed, they were not.
            const auto recent = series.baseline.recent();
            before =
                recent && recent->value < kResolvesBelow * threshold ? recent->when : usual->when;
            alert.set_before(usual->value);
        }
        alert.mutable_before_span()->set_start_ns(absl::ToUnixNanos(before.start));
        alert.mutable_before_span()->set_end_ns(absl::ToUnixNanos(before.end));
    }
    if (reading.intervals.contains(key)) series.streak += reading.intervals.at(key) - 1;
    alert.set_after(alert.after() + (value - alert.after()) / series.streak);
    alert.set_peak(std::max(alert.peak(), value));
    if (series.streak < rule_.intervals) return false;

    alert.set_host(reading.host);
    alert.set_rule(rule_.name);
    alert.set_event(rule_.event);
    alert.set_statistic(std::string(rule_.statistic->name));
    alert.set_unit(reading.unit);
    alert.set_threshold(threshold);
    alert.set_fired_ns(absl::ToUnixNanos(reading.span.end));
    for (size_t i = 0; i < key.size(); ++i) {
        v1::Label& label = *alert.add_labels();
        label.set_name(rule_.by[i]);
        label.set_value(key[i]);
    }
    if (const auto stall = reading.stalls.find(key); stall != reading.stalls.end())
        add_finding(stall->second, alert);
    enrich_(rule_, alert);
    return true;
}

bool RuleWatcher::owns(const Alert& alert) const {
    return alert.rule() == rule_.name && alert.event() == rule_.event &&
           std::ranges::equal(alert.labels(), rule_.by, {}, &v1::Label::name);
}

void RuleWatcher::learn(const Profile& profile, const std::vector<Alert>& alerts) {
    const std::optional<Reading> reading = read(profile);
    if (!reading) return;
    std::set<Key> incidents;
    for (const Alert& alert : alerts)
        if (span_of(alert).overlaps(reading->span) && owns(alert)) incidents.insert(key_of(alert));
    for (auto& [key, series] : series_)
        if (const auto found = reading->values.find(key); found != reading->values.end())
            series.baseline.learn(reading->span, found->second,
                                  incidents.contains(key) ? Verdict::kIncident : Verdict::kCalm);
}

bool RuleWatcher::resume(const Alert& alert) {
    if (!owns(alert)) return false;
    Series& series = series_of(key_of(alert));
    series.alert = alert;
    return !std::exchange(series.firing, true);
}

std::map<RuleWatcher::Key, double> RuleWatcher::baselines(std::optional<double>& otherwise) const {
    otherwise = never_seen_.at(now_) ? std::optional(0.0) : std::nullopt;
    std::map<Key, double> values;
    for (const auto& [key, series] : series_)
        if (const auto usual = series.baseline.at(now_)) values[key] = usual->value;
    return values;
}

}  // namespace iolens
