#pragma once

#include <filesystem>

#include "daemon/options/options.h"
#include "daemon/store/store.h"
#include "daemon/store/timeline.h"
#include "lib/base/worker.h"

namespace iolens {

struct HistoryState {
    Status health;
    std::optional<Time> oldest;
    std::optional<Time> durable_until;
    int64_t bytes = 0;
    size_t backlog = 0;  // intervals
    Duration lost;       // that memory could not hold until the disk came back
    std::string set_aside;
    std::string mishap;  // what last cost the file its contents
    size_t damaged = 0;  // profiles in the file, of those that have been read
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

    /// Call it every few seconds: the history's own thread cannot say that it hangs.
    void log_if_hung();

    struct Reading {
        Excerpt excerpt;
        std::vector<Span> lost;
        uint64_t position = 0;  // of this run: later intervals are in the timeline alone
    };
    /// Decodes a reading afresh, and returns what was damaged.
    using Reader = std::function<StatusOr<std::vector<Entry>>(const Reading&)>;

    /// Gives `reader` what a span takes in, in profiles fine enough to cut it into `steps`.
    Status read(Span span, uint32_t steps, const Reader& reader);

    /// Gives `take` each stored profile of a span, in order, and none longer than `longest` where
    /// there is a choice. Returns the position that they reach.
    StatusOr<uint64_t> scan(Span span, Duration longest, const Selection& selection,
                            const std::function<Status(const Profile&)>& take);

    /// It returns at once; the alert is written when the disk allows.
    void put_alert(StoredAlert alert);
    StatusOr<std::vector<std::string>> alerts();

    /// See Tiers::finest_roll_ups().
    StatusOr<std::vector<Entry>> roll_ups();
    /// From finer ones if it is damaged. Empty if there are none, or it has expired.
    StatusOr<Profile> profile_of(const Entry& entry);

    /// The stored interval that follows a cursor; null if there is none.
    StatusOr<PiecePtr> after(Cursor cursor);

  private:
    class Keeper;

    History() = default;
    template <typename T>
    StatusOr<T> ask(std::function<StatusOr<T>(Store&)> question);
    /// Plans and reads again for as long as `reader` finds more damage.
    Status read_intact(const std::function<Plan(const Tiers&)>& planner, const Reader& reader);

    std::shared_ptr<Keeper> keeper_;
    Worker worker_{1024};
};

}  // namespace iolens
