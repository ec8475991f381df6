#include "daemon/engine/drain_loop.h"

namespace iolens {
namespace {

// However many clients ask, they share at most this many drains.
constexpr Duration kLeastSpacing = absl::Milliseconds(50);

Time next_multiple(Time time, Duration step) {
    return absl::UnixEpoch() + absl::Floor(time - absl::UnixEpoch(), step) + step;
}

}  // namespace

DrainLoop::DrainLoop(Duration period, Duration interval, std::function<Profile(bool)> drain,
                     std::function<void(Slice)> deliver)
    : period_(period),
      interval_(interval),
      drain_(std::move(drain)),
      deliver_(std::move(deliver)),
      thread_([this] { run(); }) {}

void DrainLoop::stop() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) thread_.join();
}

void DrainLoop::set_pace(Duration period, Duration interval) {
    const std::scoped_lock lock(mutex_);
    period_ = period;
    interval_ = interval;
}

void DrainLoop::flush() {
    std::unique_lock lock(mutex_);
    const uint64_t drain = wanted_ = begun_ + 1;
    changed_.notify_all();
    changed_.wait(lock, [&] { return delivered_ >= drain || stopped_; });
}

void DrainLoop::run() {
    Time drained = wall_time();
    std::unique_lock lock(mutex_);
    for (bool last = false; !last;) {
        const Time interval_end = next_multiple(drained, interval_);
        const Time due = std::min({next_multiple(drained, period_),
                                   next_multiple(drained, absl::Seconds(1)), interval_end});
        // The waits are on the monotonic clock, and bounded, so a step cannot stall them.
        const auto wait_until = [&](Time time, const auto& woken) {
            changed_.wait_for(
                lock, absl::ToChronoNanoseconds(std::min(time - wall_time(), period_)), woken);
        };
        wait_until(std::min(due, drained + kLeastSpacing), [&] { return stopping_; });
        wait_until(due, [&] { return stopping_ || wanted_ > begun_; });
        last = stopping_;
        const bool thorough = last || wanted_ > begun_ || due == interval_end;
        ++begun_;
        lock.unlock();

        Slice slice{drain_(thorough)};
        const Span span = slice.profile.coverage.extent();
        slice.ends_interval = last || span.end >= interval_end;
        drained = span.end;
        deliver_(std::move(slice));

        lock.lock();
        delivered_ = begun_;
        stopped_ = last;
        changed_.notify_all();
    }
}

}  // namespace iolens
