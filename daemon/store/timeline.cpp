#include "daemon/store/timeline.h"

#include <algorithm>

#include "lib/profile/codec.h"
#include "lib/profile/files.h"
#include "lib/profile/merge.h"
#include "lib/profile/slowest.h"
#include "lib/profile/waits.h"

namespace iolens {
namespace {

constexpr size_t kFilesPerInterval = 200;
constexpr size_t kSliceBytes = 4 << 20;
constexpr size_t kDurableBytes = 4 << 20;
constexpr Duration kSlicesKeptFor = absl::Minutes(2);  // for a watcher to come back in

auto first_past(const std::deque<PiecePtr>& pieces, uint64_t position) {
    return std::ranges::upper_bound(pieces, position, {},
                                    [](const PiecePtr& piece) { return piece->end.position; });
}

}  // namespace

Piece::Piece(uint64_t first, Cursor end, const Profile& profile)
    : first(first), end(end), span(profile.coverage.extent()), packed(pack(profile)) {}

StatusOr<std::shared_ptr<const Profile>> Piece::open() const {
    const std::scoped_lock lock(mutex_);
    if (auto profile = opened_.lock()) return profile;
    ASSIGN_OR_RETURN(Profile unpacked, unpack(packed));
    auto profile = std::make_shared<const Profile>(std::move(unpacked));
    opened_ = profile;
    return profile;
}

void Timeline::Ring::push(PiecePtr piece) {
    bytes += piece->packed.size();
    pieces.push_back(std::move(piece));
}

void Timeline::Ring::trim(size_t limit, uint64_t up_to) {
    for (; bytes > limit && pieces.size() > 1 && pieces.front()->end.position <= up_to;
         pieces.pop_front())
        bytes -= pieces.front()->packed.size();
}

Timeline::Timeline(size_t interval_bytes) : interval_bytes_(interval_bytes) {
    cursor_.run = absl::ToUnixNanos(wall_time());
}

void Timeline::add(const Profile& slice, bool ends_interval) {
    const std::scoped_lock lock(mutex_);
    // An interval never straddles a step of the clock.
    if (!open_.coverage.spans.empty() &&
        open_.coverage.extent().end != slice.coverage.extent().start)
        close_interval();
    ++cursor_.position;
    if (monotonic_time() - std::max(slices_wanted_at_, started_at_) < kSlicesKeptFor) {
        slices_.push(std::make_shared<Piece>(cursor_.position, cursor_, slice));
        slices_.trim(kSliceBytes);
    } else {
        slices_ = {};
    }
    merge(open_, slice);
    open_.coverage.resolution = open_.coverage.extent().length();
    if (ends_interval) close_interval();
    grown_.notify_all();
}

void Timeline::close_interval() {
    join_waits(open_);
    keep_slowest(open_);
    fold_rare_files(open_, kFilesPerInterval);
    Profile interval;  // without the labels of the parts
    merge(interval, open_);
    intervals_.push(std::make_shared<Piece>(open_first_, cursor_, interval));
    intervals_.trim(interval_bytes_);
    open_first_ = cursor_.position + 1;
    open_ = {};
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

Cursor Timeline::cursor() const {
    const std::scoped_lock lock(mutex_);
    return cursor_;
}

void Timeline::mark_durable(uint64_t position) {
    const std::scoped_lock lock(mutex_);
    intervals_.trim(std::min(kDurableBytes, interval_bytes_), position);
}

void Timeline::want_slices() const {
    const std::scoped_lock lock(mutex_);
    slices_wanted_at_ = monotonic_time();
}

bool Timeline::slices_are_wanted() const {
    const std::scoped_lock lock(mutex_);
    return monotonic_time() - slices_wanted_at_ < kSlicesKeptFor;
}

PiecePtr Timeline::next(Grain grain, uint64_t position, Duration patience) const {
    const auto& pieces = (grain == Grain::kSlice ? slices_ : intervals_).pieces;
    std::unique_lock lock(mutex_);
    const auto ready = [&] { return first_past(pieces, position) != pieces.end(); };
    grown_.wait_for(lock, absl::ToChronoNanoseconds(patience), [&] { return closed_ || ready(); });
    return ready() ? *first_past(pieces, position) : nullptr;
}

std::vector<PiecePtr> Timeline::intervals(Span span, bool with_open) const {
    const std::scoped_lock lock(mutex_);
    std::vector<PiecePtr> pieces;
    for (const PiecePtr& piece : intervals_.pieces)
        if (piece->span.reaches_into(span)) pieces.push_back(piece);
    if (with_open && !open_.coverage.spans.empty() && open_.coverage.extent().overlaps(span))
        pieces.push_back(std::make_shared<Piece>(open_first_, cursor_, open_));
    return pieces;
}

size_t Timeline::count_after(uint64_t position) const {
    const std::scoped_lock lock(mutex_);
    return intervals_.pieces.end() - first_past(intervals_.pieces, position);
}

}  // namespace iolens
