#include "daemon/alert/replay.h"

namespace iolens {
namespace {

constexpr size_t kMostReplayed = 1000;
constexpr size_t kMostWithEvidence = 50;
constexpr size_t kMostRows = 200'000;

}  // namespace

Status warm_up(RuleWatcher& watcher, const Archive& archive, Time until,
               const std::vector<Alert>& alerts, const std::function<bool()>& go_on) {
    if (watcher.rule().growth == 0) return {};
    const auto learn = [&](Span span, Duration longest) {
        return archive.scan(span, longest, watcher.rule().report().selection(),
                            [&](const Profile& profile) {
                                if (profile.coverage.extent().start >= span.start)
                                    watcher.learn(profile, alerts);
                                return go_on() ? Status() : absl::CancelledError();
                            });
    };
    const Time last_hour = until - absl::Hours(1);
    RETURN_IF_ERROR(
        learn({until - absl::Hours(24 * Baseline::kDays), last_hour}, absl::Minutes(90)));
    return learn({last_hour, until}, Duration());
}

FetchProfile fetch_from(const Archive& archive) {
    return [&archive](Span span, const Selection& selection) {
        StatusOr<Archive::Answer> answer = archive.query(span, selection, 1, kMostRows);
        return answer.ok() ? std::move(answer->steps.front()) : Profile();
    };
}

StatusOr<std::vector<Alert>> replay(const std::vector<Rule>& rules, const Archive& archive,
                                    Span span, const std::function<bool()>& go_on) {
    std::vector<Alert> alerts;  // each at its id less one
    const auto enrich = [&](const Rule& rule, Alert& alert) {
        const FetchProfile nothing = [](Span, const Selection&) { return Profile(); };
        add_evidence(rule, alert,
                     alerts.size() < kMostWithEvidence ? fetch_from(archive) : nothing);
        alerts.emplace_back();
        alert.set_id(std::ssize(alerts));
    };
    bool measured = false;
    for (const Rule& rule : rules) {
        if (!rule.enabled) continue;
        RuleWatcher watcher(rule, enrich);
        RETURN_IF_ERROR(warm_up(watcher, archive, span.start, {}, go_on));
        RETURN_IF_ERROR(
            archive.scan(span, Duration(), rule.selection(), [&](const Profile& profile) {
                measured |= profile.find(rule.event) != nullptr;
                for (Alert& alert : watcher.observe(profile))
                    alerts[alert.id() - 1] = std::move(alert);
                if (alerts.size() > kMostReplayed)
                    return error(Code::kResourceExhausted,
                                 "{} would take the alerts past the limit of {}: raise its "
                                 "threshold, or replay a shorter time",
                                 rule.name, kMostReplayed);
                return go_on() ? Status() : absl::CancelledError();
            }));
    }
    if (!measured)
        return error(Code::kNotFound, "the history has nothing of the rules' events in that time");
    std::ranges::sort(alerts, {},
                      [](const Alert& alert) { return std::pair(alert.since_ns(), alert.id()); });
    return alerts;
}

}  // namespace iolens
