#include "daemon/store/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>
#include <future>

#include <spdlog/spdlog.h>

#include "lib/base/unique_fd.h"

namespace iolens {
namespace {

namespace fs = std::filesystem;

constexpr Duration kPatience = absl::Seconds(3);
constexpr int64_t kMostRead = 32 << 20;  // for the sake of steps
constexpr size_t kMostWaitingAlerts = 1000;
constexpr const char* kSuffixes[] = {"-wal", ""};

/// The history's file and its log, as the last use left them.
struct Footprint {
    ino_t inode = 0;
    int64_t file_bytes = 0;
    int64_t log_bytes = 0;

    static Footprint of(const std::string& path) {
        struct stat file{}, log{};
        stat(path.c_str(), &file);
        stat((path + kSuffixes[0]).c_str(), &log);
        return {file.st_ino, file.st_size, log.st_size};
    }
};

}  // namespace

/// Everything that touches the disk. Only state(), log_if_hung(), queue_alert() and the flag are
/// for other threads.
class History::Keeper {
  public:
    Keeper(HistoryOptions options, std::shared_ptr<Timeline> timeline, Finisher finish)
        : options_(std::move(options)),
          timeline_(std::move(timeline)),
          finish_(std::move(finish)) {}

    /// Runs `work` on the store, opening it first if need be, and notes how the disk behaved.
    Status use(const std::function<Status(Store&)>& work, bool writes) {
        update([&] { busy_since_ = monotonic_time(); });
        check_for_tampering();
        Status status = store_ ? Status() : open();
        if (store_) status = work(*store_);
        if (!status.ok()) store_.reset();
        if (status.code() == Code::kDataLoss) set_aside(status);
        status = in_context(path_, status);
        publish(status, writes);
        return status;
    }

    void catch_up() {
        catch_up_posted = false;
        for (int damaged = 0; damaged < 2;) {
            const Status status = use([&](Store& store) { return write_next(store); }, true);
            damaged += status.code() == Code::kDataLoss;  // then a new store is worth a try
            if (status.ok() ? !timeline_->next(Timeline::Grain::kInterval, written_)
                            : status.code() != Code::kDataLoss)
                return;
        }
    }

    HistoryState state() const {
        const std::scoped_lock lock(mutex_);
        HistoryState state = state_;
        state.backlog = timeline_->count_after(written_);
        if (const Duration stalled = monotonic_time() - busy_since_; stalled > kPatience)
            state.health = error(Code::kDeadlineExceeded, "the disk of {} has not answered for {}",
                                 options_.directory.string(), format_duration(stalled));
        return state;
    }

    void log_if_hung() {
        const Status health = state().health;
        if (health.code() == Code::kDeadlineExceeded) log_health(health);
    }

    void queue_alert(StoredAlert alert) {
        update([&] {
            if (alerts_.size() >= kMostWaitingAlerts) alerts_.erase(alerts_.begin());
            alerts_[alert.id] = std::move(alert);
        });
    }

    uint64_t written() const { return written_; }
    void close() { store_.reset(); }

    std::atomic<bool> catch_up_posted = false;

  private:
    void update(const std::function<void()>& change) {
        const std::scoped_lock lock(mutex_);
        change();
    }

    Status open() {
        std::error_code ignored;
        if (fs::create_directories(options_.directory, ignored))
            chmod(options_.directory.c_str(), 0750);
        // Taken anew each time, in case the directory has been mounted over or made again.
        lock_ = UniqueFd(::open(options_.directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (!lock_) return errno_error("cannot open its directory");
        if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
            return error(
                Code::kAlreadyExists,
                "another iolensd is using it: stop that one, or choose another --data-dir");
        ASSIGN_OR_RETURN(Store store, Store::open(options_.directory, options_.limit_bytes));
        // A commit that seemed to fail may have reached the disk.
        if (const Entry* last = store.tiers().newest();
            last && last->end.run == timeline_->cursor().run)
            written_ = last->end.position;
        store_.emplace(std::move(store));
        return {};
    }

    /// SQLite would go on committing to a file that is no longer whole, or no longer there.
    void check_for_tampering() {
        if (!store_) return;
        const Footprint now = Footprint::of(path_);
        if (now.inode == left_.inode && now.file_bytes >= left_.file_bytes &&
            now.log_bytes >= left_.log_bytes)
            return;
        store_->abandon();
        store_.reset();
        if (now.inode != left_.inode)
            start_over(path_ + " was removed or replaced");
        else if (now.file_bytes < left_.file_bytes)
            set_aside(error(Code::kDataLoss, "it was cut from {} to {} bytes", left_.file_bytes,
                            now.file_bytes));
        else
            start_over(path_ + "-wal, which had the latest intervals, was cut or removed");
    }

    Status write_alerts(Store& store) {
        std::map<int64_t, StoredAlert> alerts;
        update([&] { alerts.swap(alerts_); });
        Status status;
        while (!alerts.empty() && (status = store.put_alert(alerts.begin()->second)).ok())
            alerts.erase(alerts.begin());
        update(
            [&] { alerts_.merge(alerts); });  // which keeps a newer state that has come meanwhile
        return status;
    }

    Status write_next(Store& store) {
        RETURN_IF_ERROR(write_alerts(store));
        const PiecePtr piece = timeline_->next(Timeline::Grain::kInterval, written_);
        if (!piece) return {};
        ASSIGN_OR_RETURN(Profile interval, unpack(piece->packed));
        finish_(interval);
        RETURN_IF_ERROR(store.append(std::move(interval), piece->first, piece->end));
        update([&] {
            if (piece->first != written_ + 1)
                state_.lost += std::max(piece->span.start - written_until_, Duration());
            written_ = piece->end.position;
            state_.durable_until = written_until_ = piece->span.end;
        });
        timeline_->mark_durable(written_);
        return store.tidy();
    }

    void set_aside(const Status& damage) {
        const std::string aside =
            path_ + absl::FormatTime(".damaged-%Y%m%dT%H%M%E6SZ", wall_time(), absl::UTCTimeZone());
        for (const char* suffix : kSuffixes)
            if (rename((path_ + suffix).c_str(), (aside + suffix).c_str()) != 0 && errno != ENOENT)
                return;
        start_over(
            fmt::format("a damaged history ({}) was set aside as {}", message(damage), aside),
            aside);
    }

    /// The next store gets all that memory still has.
    void start_over(const std::string& mishap, const std::string& set_aside = "") {
        spdlog::error("history: {}", mishap);
        written_ = 0;
        update([&] { state_ = {.set_aside = set_aside, .mishap = mishap}; });
    }

    void publish(const Status& status, bool wrote) {
        left_ = Footprint::of(path_);
        update([&] {
            busy_since_ = absl::InfiniteDuration();
            state_.bytes = left_.file_bytes + left_.log_bytes;
            if (wrote || !status.ok()) state_.health = status;
            if (!store_ || !store_->tiers().newest()) return;
            state_.oldest = store_->tiers().oldest()->span.start;
            state_.durable_until = store_->tiers().newest()->span.end;
            state_.damaged = store_->tiers().damaged();
        });
        const bool refused =
            status.code() == Code::kAlreadyExists || status.code() == Code::kUnimplemented;
        if (status.ok() ? wrote : !refused) log_health(status);
    }

    void log_health(const Status& health) {
        if (logged_healthy_.exchange(health.ok()) == health.ok()) return;
        if (health.ok())
            spdlog::info("history is being written again");
        else
            spdlog::error("history is not being written: {}", message(health));
    }

    const HistoryOptions options_;
    const std::string path_ = options_.directory / Store::kFileName;
    const std::shared_ptr<Timeline> timeline_;
    const Finisher finish_;
    UniqueFd lock_;
    std::optional<Store> store_;
    Footprint left_;
    std::atomic<bool> logged_healthy_ = true;
    std::atomic<uint64_t> written_ = 0;
    Time written_until_ = wall_time();

    mutable std::mutex mutex_;
    HistoryState state_;
    std::map<int64_t, StoredAlert> alerts_;  // to be written
    Duration busy_since_ = absl::InfiniteDuration();
};

StatusOr<std::unique_ptr<History>> History::open(const HistoryOptions& options,
                                                 std::shared_ptr<Timeline> timeline,
                                                 Finisher finish) {
    std::unique_ptr<History> history(new History);
    history->keeper_ = std::make_shared<Keeper>(options, std::move(timeline), std::move(finish));
    history->catch_up();
    history->worker_.wait_until_idle(kPatience);
    Status health = history->state().health;
    if (health.code() == Code::kAlreadyExists || health.code() == Code::kUnimplemented)
        return health;
    return history;
}

History::~History() {
    worker_.post([keeper = keeper_] {
        keeper->catch_up();
        keeper->close();
    });
    if (!worker_.wait_until_idle(kPatience))
        spdlog::error("history: the disk does not answer, so {} intervals are lost",
                      state().backlog);
}

void History::catch_up() {
    if (keeper_->catch_up_posted.exchange(true)) return;
    if (!worker_.post([keeper = keeper_] { keeper->catch_up(); })) keeper_->catch_up_posted = false;
}

HistoryState History::state() const {
    return keeper_->state();
}

void History::log_if_hung() {
    keeper_->log_if_hung();
}

template <typename T>
StatusOr<T> History::ask(std::function<StatusOr<T>(Store&)> question) {
    if (Status health = state().health; health.code() == Code::kDeadlineExceeded) return health;
    const auto promise = std::make_shared<std::promise<StatusOr<T>>>();
    std::future<StatusOr<T>> future = promise->get_future();
    const bool posted = worker_.post([keeper = keeper_, promise, question = std::move(question),
                                      abandoned_at = monotonic_time() + kPatience] {
        if (monotonic_time() > abandoned_at)
            return promise->set_value(absl::DeadlineExceededError("its disk is slow"));
        StatusOr<T> answer;
        const Status status =
            keeper->use([&](Store& store) { return (answer = question(store)).status(); }, false);
        promise->set_value(status.ok() ? std::move(answer) : status);
    });
    if (!posted || future.wait_for(absl::ToChronoSeconds(kPatience)) != std::future_status::ready)
        return error(Code::kDeadlineExceeded, "its disk did not answer in {}",
                     format_duration(kPatience));
    return future.get();
}

Status History::read_intact(const std::function<Plan(const Tiers&)>& planner,
                            const Reader& reader) {
    std::vector<Entry> damaged;
    do {
        ASSIGN_OR_RETURN(
            const Reading reading,
            ask<Reading>([keeper = keeper_, planner, damaged](Store& store) -> StatusOr<Reading> {
                store.note_damage(damaged);
                Plan plan = planner(store.tiers());
                ASSIGN_OR_RETURN(Excerpt excerpt, store.read(plan.entries));
                return Reading{std::move(excerpt), std::move(plan.lost), keeper->written()};
            }));
        ASSIGN_OR_RETURN(damaged, reader(reading));
    } while (!damaged.empty());
    return {};
}

Status History::read(Span span, uint32_t steps, const Reader& reader) {
    const auto planner = [span, steps](const Tiers& tiers) {
        Duration longest = absl::InfiniteDuration();
        if (steps > 1 && tiers.oldest())
            longest = 2 * (span.end - std::max(span.start, tiers.oldest()->span.start)) / steps;
        // The coarsest profiles that cover a span are few, however long it is.
        Plan plan = tiers.plan(span, longest);
        int64_t bytes = 0;
        for (const Entry& entry : plan.entries) bytes += entry.bytes;
        return bytes > kMostRead ? tiers.plan(span, absl::InfiniteDuration()) : plan;
    };
    return read_intact(planner, reader);
}

StatusOr<uint64_t> History::scan(Span span, Duration longest, const Selection& selection,
                                 const std::function<Status(const Profile&)>& take) {
    constexpr size_t kBatch = 256;
    constexpr int64_t kBatchBytes = 4 << 20;
    using Route = std::pair<std::vector<Entry>, uint64_t>;
    ASSIGN_OR_RETURN(const Route route, ask<Route>([keeper = keeper_, span, longest](Store& store) {
                         return Route{store.tiers().plan(span, longest).entries, keeper->written()};
                     }));
    for (auto next = route.first.begin(); next != route.first.end();) {
        std::vector<Entry> batch;
        for (int64_t bytes = 0;
             next != route.first.end() && batch.size() < kBatch && bytes < kBatchBytes;
             bytes += next++->bytes)
            batch.push_back(*next);
        std::map<Time, Profile> profiles;
        RETURN_IF_ERROR(read_intact(
            [batch](const Tiers& tiers) { return tiers.intact_parts(batch); },
            [&](const Reading& reading) {
                profiles.clear();
                return reading.excerpt.decode(
                    selection, [&](Span part) -> Profile& { return profiles[part.start]; });
            }));
        for (const auto& [start, profile] : profiles)
            if (!profile.coverage.spans.empty()) RETURN_IF_ERROR(take(profile));
    }
    return route.second;
}

void History::put_alert(StoredAlert alert) {
    keeper_->queue_alert(std::move(alert));
    catch_up();
}

StatusOr<std::vector<std::string>> History::alerts() {
    return ask<std::vector<std::string>>(&Store::alerts);
}

StatusOr<std::vector<Entry>> History::roll_ups() {
    return ask<std::vector<Entry>>([](Store& store) { return store.tiers().finest_roll_ups(); });
}

StatusOr<Profile> History::profile_of(const Entry& entry) {
    Profile profile;
    RETURN_IF_ERROR(read_intact([entry](const Tiers& tiers) { return tiers.intact_parts({entry}); },
                                [&](const Reading& reading) {
                                    profile = {};
                                    return reading.excerpt.decode(
                                        {}, [&](Span) -> Profile& { return profile; });
                                }));
    if (!profile.coverage.spans.empty()) profile.coverage.add_missing(entry.span);
    return profile;
}

StatusOr<PiecePtr> History::after(Cursor cursor) {
    Profile interval;
    Entry entry;
    RETURN_IF_ERROR(read_intact(
        [cursor](const Tiers& tiers) {
            const Entry* next = tiers.after(cursor);
            return next ? Plan{{*next}} : Plan{};
        },
        [&](const Reading& reading) {
            for (const auto& [stored, bytes] : reading.excerpt.profiles) entry = stored;
            return reading.excerpt.decode({}, [&](Span) -> Profile& { return interval; });
        }));
    if (interval.coverage.spans.empty()) return nullptr;
    return std::make_shared<const Piece>(entry.first_position, entry.end, interval);
}

}  // namespace iolens
