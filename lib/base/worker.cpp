#include "lib/base/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace iolens {

struct Worker::Queue {
    size_t limit = 0;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> tasks;
    bool busy = false;
    Duration busy_since;
    bool closed = false;

    void serve() {
        std::unique_lock lock(mutex);
        while (true) {
            changed.wait(lock, [&] { return closed || !tasks.empty(); });
            if (closed) return;
            auto task = std::move(tasks.front());
            tasks.pop_front();
            busy = true;
            busy_since = monotonic_time();
            lock.unlock();
            task();
            task = nullptr;
            lock.lock();
            busy = false;
            changed.notify_all();
        }
    }
};

Worker::Worker(size_t queue_limit) : queue_(std::make_shared<Queue>()) {
    queue_->limit = queue_limit;
    thread_ = std::thread([queue = queue_] { queue->serve(); });
}

Worker::~Worker() {
    {
        const std::scoped_lock lock(queue_->mutex);
        queue_->closed = true;
        queue_->tasks.clear();
    }
    queue_->changed.notify_all();
    if (wait_until_idle(absl::Seconds(1)))
        thread_.join();
    else
        thread_.detach();
}

bool Worker::post(std::function<void()> task) {
    const std::scoped_lock lock(queue_->mutex);
    if (queue_->tasks.size() >= queue_->limit) return false;
    queue_->tasks.push_back(std::move(task));
    queue_->changed.notify_all();
    return true;
}

bool Worker::wait_until_idle(Duration patience) {
    std::unique_lock lock(queue_->mutex);
    return queue_->changed.wait_for(lock, absl::ToChronoNanoseconds(patience),
                                    [&] { return !queue_->busy && queue_->tasks.empty(); });
}

Duration Worker::busy_for() {
    const std::scoped_lock lock(queue_->mutex);
    return queue_->busy ? monotonic_time() - queue_->busy_since : Duration();
}

}  // namespace iolens
