#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "lib/base/time.h"

namespace iolens {

/// A thread for work that can block on a disk. No caller waits longer than it chooses to, not even
/// the destructor, which abandons a stuck task: tasks must own all that they touch.
class Worker {
  public:
    explicit Worker(size_t queue_limit);
    ~Worker();

    /// False, and the task is dropped, if the queue is full.
    bool post(std::function<void()> task);

    /// False if there is still work when `patience` runs out.
    bool wait_until_idle(Duration patience);

    /// For how long it has been at its present task.
    Duration busy_for();

  private:
    struct Queue;
    std::shared_ptr<Queue> queue_;
    std::thread thread_;
};

}  // namespace iolens
