#pragma once

#include <deque>

#include "lib/profile/profile.h"

namespace iolens {

/// What is usual for one series. It is a median, so that no spike moves it, of two things: the
/// last hour, until there are days to go by, and then the same time of day over four weeks. That
/// follows daily cycles, and lags a creep by two weeks.
class Baseline {
  public:
    static constexpr size_t kWarmUp = 8;  // intervals
    static constexpr int kDays = 28;

    struct Usual {
        double value;
        Span when;  // a time that it was seen
    };

    enum class Verdict { kCalm, kSuspect, kIncident };

    /// An incident counts as usual only once it is a week old, and has filled most of the days.
    void learn(Span span, double value, Verdict verdict);

    /// Nothing while it is warming up.
    std::optional<Usual> at(Time time) const;
    /// Of the last hour that was no incident.
    std::optional<Usual> recent() const;

  private:
    struct Hour {
        int32_t number;  // since the epoch
        float mean;
        float seconds;
        bool incident;
    };

    std::vector<Usual> same_time_of_day(Time time) const;

    std::deque<Usual> recent_;
    std::deque<Hour> hours_;
};

}  // namespace iolens
