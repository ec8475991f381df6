#include "daemon/store/tiers.h"

#include <algorithm>

namespace iolens {
namespace {

constexpr size_t kCoarsest = Tiers::kSpecs.size() - 1;

auto first_after(const std::deque<Entry>& entries, int64_t number) {
    return std::ranges::upper_bound(entries, number, {}, &Entry::first);
}

}  // namespace

void Tiers::add(const Entry& entry) {
    tiers_[entry.tier].push_back(entry);
    bytes_[entry.tier] += entry.bytes;
    time_[entry.tier] += entry.span.length();
}

void Tiers::remove_oldest(size_t tier) {
    damaged_.erase(tiers_[tier].front().id);
    bytes_[tier] -= tiers_[tier].front().bytes;
    time_[tier] -= tiers_[tier].front().span.length();
    tiers_[tier].pop_front();
}

const Entry* Tiers::newest() const {
    const Entry* newest = nullptr;
    for (const auto& entries : tiers_)
        if (!entries.empty() && (!newest || entries.back().last > newest->last))
            newest = &entries.back();
    return newest;
}

const Entry* Tiers::oldest() const {
    const Entry* oldest = nullptr;
    for (const auto& entries : tiers_)
        if (!entries.empty() && (!oldest || entries.front().first < oldest->first))
            oldest = &entries.front();
    return oldest;
}

bool Tiers::uses_at_edge(int64_t dictionary) const {
    return std::ranges::any_of(tiers_, [&](const std::deque<Entry>& entries) {
        return !entries.empty() && (entries.front().dictionary == dictionary ||
                                    entries.back().dictionary == dictionary);
    });
}

int64_t Tiers::last_number() const {
    return newest() ? newest()->last : 0;
}

/// The last number that a tier coarser than this one holds.
int64_t Tiers::rolled_up_to(size_t tier) const {
    int64_t number = 0;
    while (++tier <= kCoarsest)
        if (!tiers_[tier].empty()) number = std::max(number, tiers_[tier].back().last);
    return number;
}

std::vector<Entry> Tiers::next_roll_up(size_t tier) const {
    const Duration width = kSpecs[tier].width;
    const auto slot = [&](Time time) { return absl::Floor(time - absl::UnixEpoch(), width); };
    const auto& finer = tiers_[tier - 1];
    std::vector<Entry> group;
    for (auto entry = first_after(finer, rolled_up_to(tier - 1)); entry != finer.end(); ++entry) {
        if (!group.empty() && slot(entry->span.start) != slot(group.front().span.start))
            return group;
        group.push_back(*entry);
        if (slot(entry->span.end) != slot(entry->span.start)) return group;
    }
    return {};
}

bool Tiers::can_drop_oldest(size_t tier) const {
    // The newest interval stays: it says how far the store has got.
    if (tiers_[tier].size() <= (tier == 0 ? 1 : 0)) return false;
    return tiers_[tier].front().last <= rolled_up_to(tier);
}

std::optional<size_t> Tiers::expired() const {
    // An alert's intervals last as long as their hour does.
    const auto& hours = tiers_[kCoarsest - 1];
    if (!tiers_[kKept].empty() && !hours.empty() &&
        tiers_[kKept].front().last < hours.front().first)
        return kKept;
    for (size_t tier = 0; tier <= kCoarsest; ++tier)
        if ((tier == kCoarsest ? !tiers_[tier].empty() : can_drop_oldest(tier)) &&
            time_[tier] - tiers_[tier].front().span.length() >= kSpecs[tier].kept)
            return tier;
    return std::nullopt;
}

std::optional<size_t> Tiers::victim() const {
    std::optional<size_t> largest;
    for (size_t tier = 0; tier < kCoarsest; ++tier)
        if (can_drop_oldest(tier) && (!largest || bytes_[tier] > bytes_[*largest])) largest = tier;
    if (!tiers_[kKept].empty() && (!largest || bytes_[kKept] > bytes_[*largest])) largest = kKept;
    // Days go too once they fill more than any finer tier, or there would be no detail left.
    if (largest && bytes_[*largest] >= bytes_[kCoarsest]) return largest;
    return oldest() ? std::optional(oldest()->tier) : std::nullopt;
}

bool Tiers::mark_damaged(int64_t id) {
    return damaged_.insert(id).second;
}

Plan Tiers::plan(Span span, Duration longest) const {
    Plan chosen;
    for (size_t tier = kCoarsest + 1; tier-- > 0;)
        for (auto entry = first_after(tiers_[tier], rolled_up_to(tier));
             entry != tiers_[tier].end(); ++entry)
            plan(*entry, span, longest, chosen);
    return chosen;
}

Plan Tiers::intact_parts(const std::vector<Entry>& entries) const {
    Plan chosen;
    for (const Entry& entry : entries)
        plan(entry, {absl::InfinitePast(), absl::InfiniteFuture()}, absl::InfiniteDuration(),
             chosen);
    return chosen;
}

void Tiers::plan(const Entry& entry, Span span, Duration longest, Plan& chosen) const {
    if (!entry.span.reaches_into(span)) return;
    const bool intact = !damaged_.contains(entry.id);
    const bool fits = span.start <= entry.span.start && entry.span.end <= span.end &&
                      entry.span.length() <= longest;
    if (intact && fits) return chosen.entries.push_back(entry);

    Plan finer;
    const bool is_whole = plan_finer(entry, span, longest, finer);
    if (intact && (!is_whole || !finer.lost.empty())) return chosen.entries.push_back(entry);
    chosen.entries.insert(chosen.entries.end(), finer.entries.begin(), finer.entries.end());
    chosen.lost.insert(chosen.lost.end(), finer.lost.begin(), finer.lost.end());
    const Span before{entry.span.start,
                      finer.entries.empty() ? entry.span.end : finer.entries.front().span.start};
    if (!is_whole && before.reaches_into(span)) chosen.lost.push_back(before);
}

/// False unless finer entries have all of the entry that lies in the span.
bool Tiers::plan_finer(const Entry& entry, Span span, Duration longest, Plan& chosen) const {
    if (entry.tier == 0 || entry.tier == kKept) return false;
    const auto plan_from = [&](size_t tier) {
        for (auto part = first_after(tiers_[tier], entry.first - 1);
             part != tiers_[tier].end() && part->last <= entry.last; ++part)
            plan(*part, span, longest, chosen);
    };
    // A tier loses its oldest entries first, so it has all of a run if it has the first.
    for (size_t tier = entry.tier; tier-- > 0;) {
        const auto part = first_after(tiers_[tier], entry.first - 1);
        if (part == tiers_[tier].end() || part->first != entry.first) continue;
        plan_from(tier);
        return true;
    }
    const bool kept = is_kept(entry, span);
    if (kept || damaged_.contains(entry.id)) plan_from(kept ? kKept : entry.tier - 1);
    return kept;
}

/// Whether kept intervals have all of the entry that lies in the span.
bool Tiers::is_kept(const Entry& entry, Span span) const {
    std::vector<Entry> parts;
    for (auto part = first_after(tiers_[kKept], entry.first - 1);
         part != tiers_[kKept].end() && part->last <= entry.last; ++part)
        if (part->span.reaches_into(span)) parts.push_back(*part);
    return !parts.empty() && parts.back().last - parts.front().first + 1 == std::ssize(parts) &&
           (parts.front().first == entry.first ||
            !Span{entry.span.start, parts.front().span.start}.reaches_into(span)) &&
           parts.back().span.end >= std::min(span.end, entry.span.end);
}

std::vector<Entry> Tiers::finest_roll_ups() const {
    const auto &minutes = tiers_[1], &coarser = tiers_[2];
    std::vector<Entry> entries(
        coarser.begin(),
        minutes.empty() ? coarser.end() : first_after(coarser, minutes.front().first - 1));
    entries.insert(entries.end(), first_after(minutes, entries.empty() ? 0 : entries.back().last),
                   minutes.end());
    return entries;
}

const Entry* Tiers::after(Cursor cursor) const {
    bool in_run = false;
    for (const Entry& entry : tiers_[0]) {
        if ((entry.end.run == cursor.run ? entry.end.position > cursor.position : in_run) &&
            !damaged_.contains(entry.id))
            return &entry;
        in_run |= entry.end.run == cursor.run;
    }
    // A run that stored nothing, or has expired, can be placed only by the time that it started.
    const auto later = std::ranges::find_if(tiers_[0], [&](const Entry& entry) {
        return entry.end.run > cursor.run && !damaged_.contains(entry.id);
    });
    return in_run || later == tiers_[0].end() ? nullptr : &*later;
}

}  // namespace iolens
