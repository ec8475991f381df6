#include "daemon/alert/alert_log.h"

namespace iolens {

void AlertLog::put(const Alert& alert) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(changes_, [&](const Change& old) { return old.alert.id() == alert.id(); });
    if (changes_.size() >= kMost)
        if (const auto resolved = std::ranges::find_if_not(changes_, is_firing, &Change::alert);
            resolved != changes_.end())
            changes_.erase(resolved);
    changes_.push_back({++revision_, alert});
    changed_.notify_all();
}

std::vector<AlertLog::Change> AlertLog::after(uint64_t revision, Duration patience) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(patience),
                      [&] { return revision_ > revision; });
    return {std::ranges::upper_bound(changes_, revision, {}, &Change::revision), changes_.end()};
}

std::vector<Alert> AlertLog::all() const {
    std::vector<Alert> alerts;
    for (Change& change : after(0)) alerts.push_back(std::move(change.alert));
    return alerts;
}

std::vector<Alert> AlertLog::firing() const {
    std::vector<Alert> alerts = all();
    std::erase_if(alerts, std::not_fn(is_firing));
    return alerts;
}

}  // namespace iolens
