#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "lib/profile/profile.h"

namespace iolens {

/// One drain's worth of profile.
struct Slice {
    Profile profile;
    bool ends_interval = false;
};

/// The thread that drains: at each multiple of `period`, of `interval` and of a second (for
/// watchers), and when asked to. A drain is `thorough` if it was, or ends an interval.
class DrainLoop {
  public:
    DrainLoop(Duration period, Duration interval, std::function<Profile(bool thorough)> drain,
              std::function<void(Slice)> deliver);

    ~DrainLoop() { stop(); }

    /// Drains once more, and ends the interval.
    void stop();

    /// From the next drain on.
    void set_pace(Duration period, Duration interval);

    /// Returns once all that happened before the call has been delivered.
    void flush();

  private:
    void run();

    Duration period_;
    Duration interval_;
    const std::function<Profile(bool thorough)> drain_;
    const std::function<void(Slice)> deliver_;

    std::mutex mutex_;
    std::condition_variable changed_;
    uint64_t begun_ = 0;
    uint64_t delivered_ = 0;
    uint64_t wanted_ = 0;
    bool stopping_ = false;
    bool stopped_ = false;
    std::thread thread_;
};

}  // namespace iolens
