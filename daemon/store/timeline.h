#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "daemon/store/cursor.h"
#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

/// A packed profile of a run of drains.
class Piece {
  public:
    Piece(uint64_t first, Cursor end, const Profile& profile);

    /// Readers that have it open at the same time share one copy.
    StatusOr<std::shared_ptr<const Profile>> open() const;

    const uint64_t first;
    const Cursor end;
    const Span span;
    const std::string packed;

  private:
    mutable std::mutex mutex_;
    mutable std::weak_ptr<const Profile> opened_;
};

using PiecePtr = std::shared_ptr<const Piece>;

/// The recent past, in memory: the backlog of the history's writer, and what watchers follow. Each
/// reads at its own pace, so a slow one delays nobody. Safe for any thread.
class Timeline {
  public:
    enum class Grain { kSlice, kInterval };

    explicit Timeline(size_t interval_bytes = 32 << 20);

    void add(const Profile& slice, bool ends_interval);

    /// No more slices will come: readers stop waiting.
    void close();
    bool closed() const;

    /// At the newest slice.
    Cursor cursor() const;

    /// The intervals up to here are on disk, so few of them need to stay.
    void mark_durable(uint64_t position);

    /// Slices are packed and kept only for a while after this, and after the start.
    void want_slices() const;
    bool slices_are_wanted() const;

    /// The first piece that ends past `position`; null if none comes within `patience`.
    PiecePtr next(Grain grain, uint64_t position, Duration patience = {}) const;

    /// The intervals that a span takes in: see Span::reaches_into().
    std::vector<PiecePtr> intervals(Span span, bool with_open = true) const;

    /// How many closed intervals end past `position`.
    size_t count_after(uint64_t position) const;

  private:
    struct Ring {
        size_t bytes = 0;
        std::deque<PiecePtr> pieces;

        void push(PiecePtr piece);
        void trim(size_t limit, uint64_t up_to = UINT64_MAX);
    };

    void close_interval();

    const size_t interval_bytes_;
    mutable std::mutex mutex_;
    mutable std::condition_variable grown_;
    Ring intervals_;
    Ring slices_;
    Profile open_;
    uint64_t open_first_ = 1;
    Cursor cursor_;
    bool closed_ = false;
    const Duration started_at_ = monotonic_time();
    mutable Duration slices_wanted_at_ = -absl::InfiniteDuration();
};

}  // namespace iolens
