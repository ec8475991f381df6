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

std::vector<Entry> Tiers::plan(Span span, Duration longest) const {
    std::vector<Entry> chosen;
    for (size_t tier = kCoarsest + 1; tier-- > 0;)
        for (auto entry = first_after(tiers_[tier], rolled_up_to(tier));
             entry != tiers_[tier].end(); ++entry)
            plan(*entry, span, longest, chosen);
    return chosen;
}

void Tiers::plan(const Entry& entry, Span span, Duration longest,
                 std::vector<Entry>& chosen) const {
    if (!entry.span.overlaps(span)) return;
    const bool fits = span.start <= entry.span.start && entry.span.end <= span.end &&
                      entry.span.length() <= longest;
    // A tier loses its oldest entries first, so it has all of a run if it has the first.
    for (size_t tier = entry.tier; !fits && tier-- > 0;) {
        const auto& finer = tiers_[tier];
        auto part = first_after(finer, entry.first - 1);
        if (part == finer.end() || part->first != entry.first) continue;
        for (; part != finer.end() && part->last <= entry.last; ++part)
            plan(*part, span, longest, chosen);
        return;
    }
    if (fits || entry.tier == 0 || !plan_kept(entry, span, chosen)) chosen.push_back(entry);
}

/// False unless kept intervals have all of the entry that lies in the span.
bool Tiers::plan_kept(const Entry& entry, Span span, std::vector<Entry>& chosen) const {
    std::vector<Entry> parts;
    for (auto part = first_after(tiers_[kKept], entry.first - 1);
         part != tiers_[kKept].end() && part->last <= entry.last; ++part)
        if (part->span.overlaps(span)) parts.push_back(*part);
    if (parts.empty() || parts.back().last - parts.front().first + 1 != std::ssize(parts) ||
        parts.front().span.start > std::max(span.start, entry.span.start) ||
        parts.back().span.end < std::min(span.end, entry.span.end))
        return false;
    chosen.insert(chosen.end(), parts.begin(), parts.end());
    return true;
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
        if (entry.end.run == cursor.run ? entry.end.position > cursor.position : in_run)
            return &entry;
        in_run |= entry.end.run == cursor.run;
    }
    // A run that stored nothing, or has expired, can be placed only by the time that it started.
    const auto later = std::ranges::find_if(
        tiers_[0], [&](const Entry& entry) { return entry.end.run > cursor.run; });
    return in_run || later == tiers_[0].end() ? nullptr : &*later;
}

}  // namespace iolens
