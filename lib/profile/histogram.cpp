#include "lib/profile/histogram.h"

#include <algorithm>
#include <bit>

namespace iolens {

uint32_t Histogram::index_of(uint64_t value) {
    const int shift = std::max(static_cast<int>(std::bit_width(value)) - 4, 0);
    return shift * 8 + static_cast<uint32_t>(value >> shift);
}

uint64_t Histogram::lower_bound(uint32_t index) {
    return index < 8 ? index : uint64_t{8 + index % 8} << (index / 8 - 1);
}

void Histogram::add(uint32_t index, uint64_t count) {
    if (count == 0) return;
    if (buckets_.empty() || buckets_.back().index < index)
        return buckets_.push_back({index, count});
    const auto place = std::ranges::lower_bound(buckets_, index, {}, &Bucket::index);
    if (place != buckets_.end() && place->index == index)
        place->count += count;
    else
        buckets_.insert(place, {index, count});
}

void Histogram::merge(const Histogram& other) {
    // Room for the buckets that are new, and then one pass from the back.
    size_t fresh = 0;
    auto ours = buckets_.begin();
    for (const Bucket& bucket : other.buckets_) {
        while (ours != buckets_.end() && ours->index < bucket.index) ++ours;
        if (ours != buckets_.end() && ours->index == bucket.index)
            ours->count += bucket.count;
        else
            ++fresh;
    }
    size_t kept = buckets_.size();
    buckets_.resize(kept + fresh);
    for (size_t next = other.buckets_.size(); fresh > 0;) {
        const Bucket& bucket = other.buckets_[next - 1];
        if (kept > 0 && buckets_[kept - 1].index >= bucket.index) {
            next -= buckets_[--kept].index == bucket.index;
            buckets_[kept + fresh] = buckets_[kept];
        } else {
            buckets_[kept + --fresh] = bucket;
            --next;
        }
    }
}

std::map<uint32_t, uint64_t> Histogram::octaves() const {
    std::map<uint32_t, uint64_t> counts;
    for (const auto& [index, count] : buckets_) counts[index / 8 * 8] += count;
    return counts;
}

uint64_t Histogram::quantile(double share) const {
    uint64_t total = 0;
    for (const Bucket& bucket : buckets_) total += bucket.count;
    uint64_t seen = 0;
    for (const auto& [index, count] : buckets_) {
        seen += count;
        if (static_cast<double>(seen) >= share * static_cast<double>(total))
            return lower_bound(index) + (lower_bound(index + 1) - lower_bound(index)) / 2;
    }
    return 0;
}

}  // namespace iolens
