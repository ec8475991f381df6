// What the history holds, and every decision about it. No I/O, and no clock.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "daemon/store/cursor.h"
#include "lib/profile/profile.h"

namespace iolens {

/// A stored profile. Intervals are numbered as they are stored, and one in a coarser tier stands
/// for a run of numbers: which profile contains which never depends on the wall clock.
struct Entry {
    int64_t id = 0;
    size_t tier = 0;
    int64_t first = 0;
    int64_t last = 0;
    Span span;
    int64_t dictionary = 0;
    int64_t bytes = 0;
    // In the finest tier, the drains that the interval was made from.
    uint64_t first_position = 0;
    Cursor end;
};

/// What to read for an answer.
struct Plan {
    std::vector<Entry> entries;
    std::vector<Span> lost;  // which only damaged entries have
};

class Tiers {
  public:
    struct Spec {
        Duration width;  // of a profile; the finest has whatever the daemon's interval is
        Duration kept;   // of measured time, so that a wrong clock expires nothing
    };
    static constexpr std::array<Spec, 5> kSpecs = {{{absl::ZeroDuration(), absl::Hours(6)},
                                                    {absl::Minutes(1), absl::Hours(48)},
                                                    {absl::Minutes(10), absl::Hours(24 * 7)},
                                                    {absl::Hours(1), absl::Hours(24 * 35)},
                                                    {absl::Hours(24), absl::Hours(24 * 400)}}};

    /// Holds intervals that have left the finest tier, but that an alert is about.
    static constexpr size_t kKept = kSpecs.size();

    void add(const Entry& entry);
    void remove_oldest(size_t tier);

    const std::deque<Entry>& operator[](size_t tier) const { return tiers_[tier]; }
    int64_t last_number() const;
    const Entry* newest() const;
    const Entry* oldest() const;

    /// Whether the oldest or newest entry of a tier uses a dictionary: only those can be its last.
    bool uses_at_edge(int64_t dictionary) const;

    /// The finished run of finer entries that should become this tier's next, or none.
    std::vector<Entry> next_roll_up(size_t tier) const;

    /// A tier whose oldest entry is past its time, and is in a coarser one or the coarsest.
    std::optional<size_t> expired() const;

    /// The tier whose oldest entry should go to make room: detail first, and then the oldest days.
    std::optional<size_t> victim() const;

    /// The fewest entries that cover a span, with no interval twice, and as little outside it as
    /// the tiers allow. Where there is a choice, none is longer than `longest`. Finer entries
    /// stand in for a damaged one, or else a coarser one does.
    Plan plan(Span span, Duration longest) const;
    /// The entries, with finer ones for those that are damaged.
    Plan intact_parts(const std::vector<Entry>& entries) const;

    /// False if that was known.
    bool mark_damaged(int64_t id);
    size_t damaged() const { return damaged_.size(); }

    /// The minutes, after the ten-minute entries of which some minutes have expired.
    std::vector<Entry> finest_roll_ups() const;

    /// The first intact interval that ends past a cursor.
    const Entry* after(Cursor cursor) const;

  private:
    int64_t rolled_up_to(size_t tier) const;
    bool can_drop_oldest(size_t tier) const;
    void plan(const Entry& entry, Span span, Duration longest, Plan& chosen) const;
    bool plan_finer(const Entry& entry, Span span, Duration longest, Plan& chosen) const;
    bool is_kept(const Entry& entry, Span span) const;

    std::array<std::deque<Entry>, kKept + 1> tiers_;  // by number
    std::array<int64_t, kKept + 1> bytes_{};
    std::array<Duration, kKept + 1> time_{};
    std::set<int64_t> damaged_;  // by id
};

}  // namespace iolens
