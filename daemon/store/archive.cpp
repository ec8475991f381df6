#include "daemon/store/archive.h"

#include <algorithm>

namespace iolens {

using Grain = Timeline::Grain;

StatusOr<Archive::Answer> Archive::query(Span span, const Selection& selection, uint32_t steps,
                                         size_t most_rows) const {
    Answer answer;
    // Memory first: an interval leaves it only once it is on disk.
    std::vector<PiecePtr> recent = timeline_.intervals(span);
    StatusOr<History::Reading> stored = history_ ? history_->read(span, steps) : History::Reading{};
    if (!stored.ok()) {
        answer.warnings.push_back("only what is in memory is shown; the history cannot be read: " +
                                  message(stored.status()));
        stored = History::Reading{};
    }
    std::erase_if(recent, [&](const PiecePtr& piece) { return piece->first <= stored->position; });

    Coverage found;
    for (const auto& [entry, bytes] : stored->excerpt.profiles) found.add(entry.span);
    for (const PiecePtr& piece : recent) found.add(piece->span);
    std::map<int64_t, Profile> by_step;
    const auto step_of = [&](Span part) -> Profile& {
        const Span whole = found.extent();
        return by_step[(part.start - whole.start) * steps /
                       (whole.length() + absl::Nanoseconds(1))];
    };

    ASSIGN_OR_RETURN(const size_t damaged,
                     stored->excerpt.decode(selection, step_of, most_rows / steps));
    if (damaged)
        answer.warnings.push_back(
            fmt::format("{} stored profiles are damaged, and left out", damaged));
    for (const PiecePtr& piece : recent) {
        ASSIGN_OR_RETURN(const auto interval, piece->open());
        merge_selected(step_of(piece->span), *interval, selection);
        RETURN_IF_ERROR(check_size(step_of(piece->span), most_rows / steps));
    }
    for (auto& [step, profile] : by_step) answer.steps.push_back(std::move(profile));
    if (answer.steps.empty()) answer.steps.emplace_back();
    return answer;
}

Status Archive::scan(Span span, Duration longest, const Selection& selection,
                     const std::function<Status(const Profile&)>& take) const {
    const std::vector<PiecePtr> recent = timeline_.intervals(span, false);
    ASSIGN_OR_RETURN(const uint64_t stored,
                     history_ ? history_->scan(span, longest, selection, take) : 0);
    for (const PiecePtr& piece : recent) {
        if (piece->first <= stored) continue;
        ASSIGN_OR_RETURN(const auto interval, piece->open());
        RETURN_IF_ERROR(take(*interval));
    }
    return {};
}

PiecePtr Archive::next_interval(Cursor& cursor, Duration patience) const {
    const uint64_t run = timeline_.cursor().run;
    PiecePtr recent;
    if (cursor.run == run) {
        recent = timeline_.next(Grain::kInterval, cursor.position, patience);
        if (!recent || recent->first <= cursor.position + 1) return recent;
    }
    if (history_)
        if (PiecePtr stored = history_->after(cursor).value_or(nullptr)) return stored;
    if (recent) return recent;
    cursor = {run, 0};
    return next_interval(cursor, patience);
}

PiecePtr Archive::next(Grain grain, Cursor& cursor, Duration patience) const {
    PiecePtr piece = grain == Grain::kInterval ? next_interval(cursor, patience) : nullptr;
    while (grain == Grain::kSlice && !piece) {
        timeline_.want_slices();
        const Cursor before = cursor;
        const bool this_run = cursor.run == timeline_.cursor().run;
        const PiecePtr slice =
            this_run ? timeline_.next(Grain::kSlice, cursor.position, patience) : nullptr;
        if (this_run && (!slice || slice->first == cursor.position + 1)) {
            piece = slice;
            break;
        }
        const PiecePtr interval = next_interval(cursor, {});
        if (!interval) {
            piece = slice;
        } else if (interval->end.run != before.run) {
            cursor = {interval->end.run, interval->first - 1};  // its slices may still be there
        } else if (interval->first > cursor.position) {
            piece = interval;
        } else {  // part of it has been sent, so the rest is a gap
            cursor.position =
                std::min(interval->end.position, slice ? slice->first - 1 : UINT64_MAX);
        }
    }
    if (piece) cursor = piece->end;
    return piece;
}

}  // namespace iolens
