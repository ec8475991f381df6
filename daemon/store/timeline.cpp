#include "daemon/store/timeline.h"

#include <algorithm>

#include "lib/profile/codec.h"
#include "lib/profile/merge.h"

namespace iolens {

void Timeline::Ring::push(Piece piece) {
    bytes += piece.packed.size();
    pieces.push_back(std::make_shared<Piece>(std::move(piece)));
    for (; bytes > limit && pieces.size() > 1; pieces.pop_front())
        bytes -= pieces.front()->packed.size();
}

void Timeline::add(const Profile& slice, bool ends_interval) {
    const std::scoped_lock lock(mutex_);
    ++position_;
    if (slice_readers_.use_count() > 1)
        slices_.push({position_, position_, slice.coverage.extent(), pack(slice)});
    merge(open_, slice);
    open_.coverage.resolution = open_.coverage.extent().length();
    if (ends_interval) {
        intervals_.push({open_first_, position_, open_.coverage.extent(), pack(open_)});
        open_first_ = position_ + 1;
        open_ = {};
    }
    grown_.notify_all();
}

StatusOr<std::vector<Profile>> Timeline::query(Span span, const Selection& selection,
                                               uint32_t steps) const {
    std::vector<std::shared_ptr<const Piece>> pieces;
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& piece : intervals_.pieces)
            if (piece->span.overlaps(span)) pieces.push_back(piece);
        if (!open_.coverage.spans.empty() && open_.coverage.extent().overlaps(span))
            pieces.push_back(std::make_shared<Piece>(Piece{.packed = pack(open_)}));
    }
    std::vector<Profile> result(std::clamp<size_t>(pieces.size(), 1, steps));
    for (size_t i = 0; i < pieces.size(); ++i) {
        ASSIGN_OR_RETURN(const Profile interval, unpack(pieces[i]->packed));
        merge_selected(result[i * result.size() / pieces.size()], interval, selection);
    }
    return result;
}

void Timeline::close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    grown_.notify_all();
}

bool Timeline::closed() const {
    const std::scoped_lock lock(mutex_);
    return closed_;
}

uint64_t Timeline::position() const {
    const std::scoped_lock lock(mutex_);
    return position_;
}

std::shared_ptr<const Piece> Timeline::next(Grain grain, uint64_t position,
                                            Duration patience) const {
    const auto& pieces = (grain == Grain::kSlice ? slices_ : intervals_).pieces;
    std::unique_lock lock(mutex_);
    const auto ready = [&] { return !pieces.empty() && pieces.back()->last > position; };
    grown_.wait_for(lock, absl::ToChronoNanoseconds(patience), [&] { return closed_ || ready(); });
    if (!ready()) return nullptr;
    return *std::ranges::upper_bound(pieces, position, {},
                                     [](const auto& piece) { return piece->last; });
}

}  // namespace iolens
