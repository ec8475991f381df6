// Hosts::watch(): a thread for each daemon keeps its stream alive, and the caller's merges them.
#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "cli/source/hosts.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

constexpr std::chrono::milliseconds kRetryAfter{250};
// Daemons close their intervals at the same multiples of the wall clock.
constexpr std::chrono::milliseconds kPatienceForOthers{700};
constexpr Duration kSameInterval = absl::Milliseconds(450);
constexpr size_t kQueueLimit = 4;

class Watch {
  public:
    Watch(const WatchSpec& spec, size_t hosts, std::function<void(std::string_view)> note)
        : spec_(spec), note_(std::move(note)), feeds_(hosts) {}

    void follow(const DaemonClient& client, size_t host) {
        Feed& feed = feeds_[host];
        std::string cursor;
        bool complained = false;
        const auto connected = [&] {
            if (std::exchange(complained, false)) note_(client.address() + " is back");
            change([&] { feed.state = Feed::kConnected; });
        };
        while (true) {
            const Status ending = client.watch(spec_, cursor, connected, [&](Profile update) {
                return queue(feed, std::move(update));
            });
            // A daemon that was never there may be a typing mistake; one that was will be back.
            const bool passing = ending.code() == Code::kUnavailable ||
                                 (!cursor.empty() && ending.code() == Code::kResourceExhausted);
            std::unique_lock lock(mutex_);
            feed.state = cursor.empty() || !passing ? Feed::kFailed : Feed::kLost;
            feed.failure = ending;
            changed_.notify_all();
            if (stopping_ || all_failed()) return;
            if (!std::exchange(complained, true))
                note_(fmt::format("{} is left out{}: {}", client.address(),
                                  passing ? " until it is back" : "", message(ending)));
            if (!passing || changed_.wait_for(lock, kRetryAfter, [&] { return stopping_; })) return;
        }
    }

    /// The oldest update that has arrived, with the other hosts' for the same time.
    StatusOr<Profile> next() {
        std::unique_lock lock(mutex_);
        const auto has_update = [](const Feed& feed) { return !feed.updates.empty(); };
        changed_.wait(lock,
                      [&] { return all_failed() || std::ranges::any_of(feeds_, has_update); });
        if (std::ranges::none_of(feeds_, has_update)) return feeds_.back().failure;
        changed_.wait_for(lock, kPatienceForOthers, [&] {
            return std::ranges::all_of(feeds_, [&](const Feed& feed) {
                return has_update(feed) || feed.state != Feed::kConnected;
            });
        });

        const auto end_of = [&](const Feed& feed) {
            return has_update(feed) ? feed.updates.front().coverage.extent().end
                                    : absl::InfiniteFuture();
        };
        const Time oldest = end_of(*std::ranges::min_element(feeds_, {}, end_of));
        Profile merged;
        for (Feed& feed : feeds_) {
            if (end_of(feed) > oldest + kSameInterval) continue;
            merge(merged, feed.updates.front());
            feed.updates.pop_front();
        }
        changed_.notify_all();
        return merged;
    }

    void stop() {
        change([&] { stopping_ = true; });
    }

  private:
    struct Feed {
        enum State { kStarting, kConnected, kLost, kFailed } state = kStarting;
        Status failure;
        std::deque<Profile> updates;
        std::optional<Time> until;  // of the last update
    };

    void change(const std::function<void()>& how) {
        const std::scoped_lock lock(mutex_);
        how();
        changed_.notify_all();
    }

    bool all_failed() const {
        return std::ranges::all_of(feeds_,
                                   [](const Feed& feed) { return feed.state == Feed::kFailed; });
    }

    Status queue(Feed& feed, Profile update) {
        if (update.coverage.spans.empty()) return {};
        const Span span = update.coverage.extent();
        if (feed.until && span.start > *feed.until)
            note_(fmt::format("{} has nothing for the {} before {}",
                              fmt::join(update.coverage.host_names(), ", "),
                              format_duration(span.start - *feed.until), format_time(span.start)));
        feed.until = span.end;

        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return stopping_ || feed.updates.size() < kQueueLimit; });
        feed.updates.push_back(std::move(update));
        changed_.notify_all();
        return {};
    }

    const WatchSpec& spec_;
    const std::function<void(std::string_view)> note_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Feed> feeds_;
    bool stopping_ = false;
};

}  // namespace

Status Hosts::watch(const WatchSpec& spec, const TakeProfile& take) {
    Watch watch(spec, size(), note_);
    std::vector<std::jthread> threads;
    threads.reserve(size());
    for (size_t i = 0; i < size(); ++i)
        threads.emplace_back([&, i] { watch.follow(clients_[i], i); });
    const absl::Cleanup end_threads = [&] {
        watch.stop();
        for (const DaemonClient& client : clients_) client.cancel();
    };
    while (true) {
        ASSIGN_OR_RETURN(Profile update, watch.next());
        RETURN_IF_ERROR(take(std::move(update)));
    }
}

}  // namespace iolens
