#pragma once

#include <filesystem>

#include "daemon/store/store.h"
#include "daemon/store/timeline.h"
#include "lib/base/worker.h"

namespace iolens {

struct HistoryOptions {
    std::filesystem::path directory = "/var/lib/iolens";
    int64_t limit_bytes = 1 << 30;
    bool operator==(const HistoryOptions&) const = default;
};

struct HistoryState {
    Status health;
    std::optional<Time> oldest;
    std::optional<Time> durable_until;
    int64_t bytes = 0;
    size_t backlog = 0;  // intervals
    Duration lost;       // that memory could not hold until the disk came back
    std::string set_aside;
};

/// Copies the timeline's intervals to the store, on a thread of its own. The disk may be full or
/// hung, so no call here waits for it for longer than a few seconds. Safe for any thread.
class History {
  public:
    /// Last touches to an interval, on the history's thread.
    using Finisher = std::function<void(Profile&)>;

    /// Fails if another daemon has the directory, or the store is of a newer format. A disk that
    /// cannot be used is no failure: that shows in state().
    static StatusOr<std::unique_ptr<History>> open(const HistoryOptions& options,
                                                   std::shared_ptr<Timeline> timeline,
                                                   Finisher finish);

    /// Writes what is left, if the disk allows.
    ~History();

    /// Call it when an interval has closed. It returns at once.
    void catch_up();

    HistoryState state() const;

    struct Reading {
        Excerpt excerpt;
        uint64_t position = 0;  // of this run: later intervals are in the timeline alone
    };

    /// What overlaps a span, in profiles fine enough to cut it into `steps`.
    StatusOr<Reading> read(Span span, uint32_t steps);

    /// Gives `take` each stored profile of a span, in order, and none longer than `longest` where
    /// there is a choice. Returns the position that they reach.
    StatusOr<uint64_t> scan(Span span, Duration longest, const Selection& selection,
                            const std::function<Status(const Profile&)>& take);

    /// It returns at once; the alert is written when the disk allows.
    void put_alert(StoredAlert alert);
    StatusOr<std::vector<std::string>> alerts();

    /// See Tiers::finest_roll_ups().
    StatusOr<std::vector<Entry>> roll_ups();
    /// Empty if it is damaged, or has expired.
    StatusOr<Profile> profile_of(const Entry& entry);

    /// The stored interval that follows a cursor; null if there is none.
    StatusOr<PiecePtr> after(Cursor cursor);

  private:
    class Keeper;

    History() = default;
    template <typename T>
    StatusOr<T> ask(std::function<StatusOr<T>(Store&)> question);

    std::shared_ptr<Keeper> keeper_;
    Worker worker_{1024};
};

}  // namespace iolens
