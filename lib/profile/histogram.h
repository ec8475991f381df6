#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace iolens {

/// Eight buckets per power of two. The layout is part of the stored format.
class Histogram {
  public:
    struct Bucket {
        uint32_t index;
        uint64_t count;
        bool operator==(const Bucket&) const = default;
    };
    static constexpr uint32_t kBuckets = 496;

    static uint32_t index_of(uint64_t value);
    static uint64_t lower_bound(uint32_t index);

    void add(uint32_t index, uint64_t count);
    void merge(const Histogram& other);
    void clear() { buckets_.clear(); }

    /// The middle of the bucket that holds that share of the values: within 6.25% of the truth.
    uint64_t quantile(double share) const;

    /// Counts by power of two, keyed by the first bucket of each.
    std::map<uint32_t, uint64_t> octaves() const;

    const std::vector<Bucket>& buckets() const { return buckets_; }
    bool empty() const { return buckets_.empty(); }
    bool operator==(const Histogram&) const = default;

  private:
    std::vector<Bucket> buckets_;  // the non-empty ones, ascending
};

}  // namespace iolens
