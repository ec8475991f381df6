#pragma once

#include "daemon/store/history.h"

namespace iolens {

/// The past as clients see it: the history on disk and the timeline in memory, with each interval
/// once. Safe for any thread.
class Archive {
  public:
    /// `history` is null if none is kept.
    Archive(const Timeline& timeline, History* history) : timeline_(timeline), history_(history) {}

    struct Answer {
        std::vector<Profile> steps;  // at least one, in order of time
        std::vector<std::string> warnings;
    };

    /// The intervals that a span takes in, merged into up to `steps` profiles.
    StatusOr<Answer> query(Span span, const Selection& selection, uint32_t steps,
                           size_t most_rows) const;

    /// Gives `take` each closed profile that overlaps a span, in order. See History::scan().
    Status scan(Span span, Duration longest, const Selection& selection,
                const std::function<Status(const Profile&)>& take) const;

    /// The piece that follows a cursor, which it advances; null if none comes within `patience`.
    /// Where slices are gone, whole intervals stand in for them.
    PiecePtr next(Timeline::Grain grain, Cursor& cursor, Duration patience) const;

  private:
    PiecePtr next_interval(Cursor& cursor, Duration patience) const;

    const Timeline& timeline_;
    History* history_;
};

}  // namespace iolens
