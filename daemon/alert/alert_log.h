#pragma once

#include <condition_variable>

#include "lib/alerts/alert.h"

namespace iolens {

/// The latest state of each recent alert, in memory. Clients and receivers follow it by revision,
/// each at its own pace, so it is their queue too. Safe for any thread.
class AlertLog {
  public:
    static constexpr size_t kMost = 1000;

    struct Change {
        uint64_t revision;
        Alert alert;
    };

    /// Replaces the alert of its id. Past the limit, the oldest that has resolved goes.
    void put(const Alert& alert);

    /// Those that changed after a revision, in that order. Waits up to `patience` for the first.
    std::vector<Change> after(uint64_t revision, Duration patience = {}) const;
    std::vector<Alert> all() const;
    std::vector<Alert> firing() const;

  private:
    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    std::vector<Change> changes_;
    uint64_t revision_ = 0;
};

}  // namespace iolens
