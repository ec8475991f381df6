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
    const auto place = std::ranges::lower_bound(buckets_, index, {}, &Bucket::index);
    if (place != buckets_.end() && place->index == index)
        place->count += count;
    else
        buckets_.insert(place, {index, count});
}

void Histogram::merge(const Histogram& other) {
    if (buckets_.empty())
        buckets_ = other.buckets_;
    else
        for (const Bucket& bucket : other.buckets_) add(bucket.index, bucket.count);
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
