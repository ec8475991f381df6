#include "daemon/store/archive.h"

#include <algorithm>

#include "lib/profile/waits.h"

namespace iolens {
namespace {

using Grain = Timeline::Grain;

/// Returns the stored profiles that were damaged. `steps` is of no use then.
StatusOr<std::vector<Entry>> merge_into_steps(const History::Reading& stored,
                                              std::vector<PiecePtr> recent,
                                              const Selection& selection, uint32_t count,
                                              size_t most_rows, std::map<int64_t, Profile>& steps) {
    steps.clear();
    std::erase_if(recent, [&](const PiecePtr& piece) { return piece->first <= stored.position; });
    Coverage found;
    for (const auto& [entry, bytes] : stored.excerpt.profiles) found.add(entry.span);
    for (const PiecePtr& piece : recent) found.add(piece->span);
    const auto step_of = [&](Span part) -> Profile& {
        const Span whole = found.extent();
        return steps[(part.start - whole.start) * count / (whole.length() + absl::Nanoseconds(1))];
    };

    ASSIGN_OR_RETURN(std::vector<Entry> damaged,
                     stored.excerpt.decode(selection, step_of, most_rows / count));
    for (const PiecePtr& piece : recent) {
        ASSIGN_OR_RETURN(const auto interval, piece->open());
        merge_selected(step_of(piece->span), *interval, selection);
        RETURN_IF_ERROR(check_size(step_of(piece->span), most_rows / count));
    }
    return damaged;
}

/// Without the conditions that the earlier parts of a wait would fail until they are joined.
Selection with_unended_waits(Selection selection) {
    const bool of_sleeps =
        !selection.events.empty() && std::ranges::all_of(selection.events, [](const auto& event) {
            return event == "wall"_table || event == "offcpu"_table || event == "futex"_table ||
                   event == "lock"_table;
        });
    if (of_sleeps && std::erase_if(selection.where, [](const Condition& condition) {
            return is_known_at_the_end(condition.label);
        }))
        selection.keys.clear();
    return selection;
}

}  // namespace

StatusOr<Archive::Answer> Archive::query(Span span, const Selection& selection, uint32_t steps,
                                         size_t most_rows) const {
    // Memory first: an interval leaves it only once it is on disk.
    const std::vector<PiecePtr> recent = timeline_.intervals(span);
    std::map<int64_t, Profile> by_step;
    Coverage lost;
    const Selection wider = with_unended_waits(selection);
    const auto reader = [&](const History::Reading& stored) {
        lost = {};
        for (const Span& part : stored.lost) lost.add(part);
        return merge_into_steps(stored, recent, wider, steps, most_rows, by_step);
    };

    Answer answer;
    Status read = history_ ? history_->read(span, steps, reader) : reader({}).status();
    if (read.code() == Code::kResourceExhausted) return read;
    const HistoryState state = history_ ? history_->state() : HistoryState();
    if (!read.ok()) {
        answer.warnings.push_back("only what is in memory is shown; the history cannot be read: " +
                                  message(read));
        RETURN_IF_ERROR(reader({}).status());
        if (state.oldest && state.durable_until &&
            Span{*state.oldest, *state.durable_until}.reaches_into(span))
            lost.add({*state.oldest, *state.durable_until});
    } else if (!lost.spans.empty()) {
        answer.warnings.emplace_back("stored profiles of that time are damaged, and leave a gap");
    }
    if (!state.mishap.empty() && span.start < state.oldest.value_or(absl::InfiniteFuture()))
        answer.warnings.push_back("earlier history may be missing: " + state.mishap);

    for (auto& [step, profile] : by_step) {
        join_waits(profile);
        if (wider.where == selection.where)
            answer.steps.push_back(std::move(profile));
        else
            merge_selected(answer.steps.emplace_back(), std::exchange(profile, {}), selection);
    }
    if (answer.steps.empty()) answer.steps.emplace_back();
    // Steps are told apart by their times, and what is between them is a gap already.
    if (steps == 1)
        for (const Span& part : lost.spans)
            answer.steps.front().coverage.add_missing(
                {std::max(part.start, span.start), std::min(part.end, span.end)});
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
