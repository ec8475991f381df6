#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "lib/query/selection.h"

namespace iolens {

/// A packed profile of the slices numbered `first` to `last`.
struct Piece {
    uint64_t first = 0;
    uint64_t last = 0;
    Span span;
    std::string packed;
};

/// The recent past, in memory. Readers follow it at their own pace, so a slow one costs nothing: it
/// finds a gap. Safe for any thread.
class Timeline {
  public:
    enum class Grain { kSlice, kInterval };

    explicit Timeline(size_t interval_bytes = 16 << 20) : intervals_{.limit = interval_bytes} {}

    void add(const Profile& slice, bool ends_interval);

    /// The intervals that overlap a span, the open one included, merged into 1 to `steps` profiles.
    StatusOr<std::vector<Profile>> query(Span span, const Selection& selection,
                                         uint32_t steps = 1) const;

    /// No more slices will come: readers stop waiting.
    void close();
    bool closed() const;

    /// The number of the newest slice.
    uint64_t position() const;

    /// Slices are packed and kept only while one of these lives.
    std::shared_ptr<void> keep_slices() const { return slice_readers_; }

    /// The first piece with slices past `position`; null if none comes within `patience`.
    std::shared_ptr<const Piece> next(Grain grain, uint64_t position, Duration patience) const;

  private:
    struct Ring {
        size_t limit;
        size_t bytes = 0;
        std::deque<std::shared_ptr<const Piece>> pieces;

        void push(Piece piece);
    };

    mutable std::mutex mutex_;
    mutable std::condition_variable grown_;
    Ring intervals_;
    Ring slices_{.limit = 4 << 20};
    Profile open_;
    bool closed_ = false;
    uint64_t position_ = 0;
    uint64_t open_first_ = 1;
    const std::shared_ptr<void> slice_readers_ = std::make_shared<char>();
};

}  // namespace iolens
