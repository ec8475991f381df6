#include "daemon/alert/monitor.h"

#include "lib/base/text.h"

namespace iolens {
namespace {

// Kept at full resolution around an alert.
constexpr Duration kLeadIn = absl::Minutes(5);
constexpr Duration kAftermath = absl::Minutes(1);

}  // namespace

Monitor::Monitor(const Timeline& timeline, History* history, AlertLog& log, std::vector<Rule> rules,
                 Listener listener)
    : timeline_(timeline),
      history_(history),
      archive_(timeline, history),
      memory_(timeline, nullptr),
      listener_(std::move(listener)),
      log_(log),
      new_rules_(std::move(rules)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Monitor::set_rules(std::vector<Rule> rules) {
    const std::scoped_lock lock(mutex_);
    new_rules_ = std::move(rules);
}

Monitor::LockBaselines Monitor::lock_baselines() const {
    const std::scoped_lock lock(mutex_);
    return lock_baselines_;
}

void Monitor::run(const std::stop_token& stop) {
    Time judged_until = wall_time();
    for (uint64_t position = 0; !stop.stop_requested();) {
        if (!loaded_) load_alerts();
        std::unique_lock lock(mutex_);
        const std::optional<std::vector<Rule>> rules = std::exchange(new_rules_, std::nullopt);
        lock.unlock();
        if (rules) apply_rules(*rules, judged_until, stop);

        const PiecePtr piece =
            timeline_.next(Timeline::Grain::kInterval, position, absl::Seconds(1));
        // The last interval is cut short, and nobody could be told of it.
        if (timeline_.closed()) return;
        if (!piece) continue;
        position = piece->end.position;
        judged_until = piece->span.end;
        const auto interval = piece->open();
        if (!interval.ok()) continue;
        for (RuleWatcher& watcher : watchers_) {
            for (const Alert& alert : watcher.observe(**interval)) announce(alert);
            if (watcher.rule().name == kLockGrowth) publish_baselines(watcher);
        }
    }
}

void Monitor::load_alerts() {
    if (history_ && !history_->state().health.ok()) return;
    const StatusOr<std::vector<std::string>> stored =
        history_ ? history_->alerts() : std::vector<std::string>();
    if (!stored.ok()) return;
    loaded_ = true;
    const bool late = !watchers_.empty();
    for (const std::string& bytes : *stored) {
        Alert alert;
        if (!alert.ParseFromString(bytes)) continue;
        last_id_ = std::max(last_id_, alert.id());
        if (late && std::ranges::count(log_.all(), alert.id(), &Alert::id) > 0) continue;
        if (late && is_firing(alert)) {  // the rules have started afresh without it
            alert.set_resolved_ns(absl::ToUnixNanos(wall_time()));
            announce(alert);
        } else {
            log_.put(alert);
        }
    }
}

void Monitor::apply_rules(const std::vector<Rule>& rules, Time now, const std::stop_token& stop) {
    const std::vector<Alert> alerts = log_.all();
    std::vector<RuleWatcher> watchers;
    Names unchanged;
    for (const Rule& rule : rules) {
        if (!rule.enabled) continue;
        if (const auto old = std::ranges::find(watchers_, rule, &RuleWatcher::rule);
            old != watchers_.end()) {
            watchers.push_back(std::move(*old));
            unchanged.insert(rule.name);
            continue;
        }
        RuleWatcher& watcher = watchers.emplace_back(rule, std::bind_front(&Monitor::enrich, this));
        const Status warmed =
            warm_up(watcher, archive_, now, alerts, [&] { return !stop.stop_requested(); });
        if (!warmed.ok() && !stop.stop_requested())
            spdlog::warn("{} starts without its history: {}", rule.name, message(warmed));
    }
    watchers_ = std::move(watchers);

    for (Alert alert : alerts) {
        if (!is_firing(alert) || unchanged.contains(alert.rule())) continue;
        if (std::ranges::any_of(watchers_,
                                [&](RuleWatcher& watcher) { return watcher.resume(alert); }))
            continue;
        alert.set_resolved_ns(absl::ToUnixNanos(now));
        announce(alert);
    }
}

void Monitor::enrich(const Rule& rule, Alert& alert) {
    alert.set_id(last_id_ = std::max(last_id_ + 1, alert.fired_ns()));
    // The disk may be the trouble, so it is asked only for what memory does not have.
    add_evidence(rule, alert, [&](Span span, const Selection& selection) {
        Profile profile = fetch_from(memory_)(span, selection);
        return profile.coverage.spans.empty() ? fetch_from(archive_)(span, selection)
                                              : std::move(profile);
    });
}

void Monitor::announce(const Alert& alert) {
    spdlog::log(is_firing(alert) ? spdlog::level::warn : spdlog::level::info, "alert {} {}: {}",
                alert.rule(), is_firing(alert) ? "is firing" : "has resolved",
                printable(alert.summary()));
    log_.put(alert);
    const Span span = span_of(alert);
    if (history_)
        history_->put_alert(
            {alert.id(), {span.start - kLeadIn, span.end + kAftermath}, alert.SerializeAsString()});
    listener_(alert);
}

void Monitor::publish_baselines(const RuleWatcher& watcher) {
    const Rule& rule = watcher.rule();
    LockBaselines baselines;
    if (rule.event == "lock"_table && rule.by == RuleWatcher::Key{"class"_label} &&
        rule.statistic->name == "total" && rule.where.empty())
        for (const auto& [key, value] : watcher.baselines(baselines.otherwise))
            baselines.by_class[key.front()] = value;
    const std::scoped_lock lock(mutex_);
    lock_baselines_ = std::move(baselines);
}

}  // namespace iolens
