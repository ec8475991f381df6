// The one model. profile.proto describes each field.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "lib/base/time.h"
#include "lib/profile/dictionary.h"
#include "lib/profile/histogram.h"

namespace iolens {

struct Measure {
    uint64_t count = 0;
    uint64_t sum = 0;
    uint64_t max = 0;
    uint64_t samples = 0;
    uint64_t bytes = 0;
    uint64_t errors = 0;
    Histogram histogram;
    uint64_t time = 0;  // nanoseconds, where `sum` is cycles
    int64_t unended = 0;

    void merge(const Measure& other);
    uint64_t quantile(double share) const { return std::min(histogram.quantile(share), max); }
    /// Of the events that are counted: without waits that go on, and with all of those that ended.
    uint64_t counted_sum() const { return std::cmp_greater(unended, sum) ? 0 : sum - unended; }
    double mean() const {
        return count ? static_cast<double>(counted_sum()) / static_cast<double>(count) : 0;
    }
    bool operator==(const Measure&) const = default;
};

struct RowKey {
    StackId stack{};
    LabelSetId labels{};

    auto operator<=>(const RowKey&) const = default;
    template <typename H>
    friend H AbslHashValue(H hash, const RowKey& key) {
        return H::combine(std::move(hash), key.stack, key.labels);
    }
};

using Rows = absl::flat_hash_map<RowKey, Measure>;
using Names = std::set<std::string, std::less<>>;
using Losses = std::map<std::string, uint64_t>;

/// All that a table says besides its rows.
struct TableHeader {
    std::string name;
    std::string event;
    std::string unit;
    Names labels;
    Names total_labels;
    Duration covered;
    Losses losses;
    uint64_t uncounted = 0;
    /// Sums are in so many parts of the unit. Only other tools' files have fractions.
    uint32_t scale = 1;
    Duration thinned;
    Duration capped;
    Duration timed;
    /// The parts of `covered`, where a client has merged hosts. Never stored.
    std::map<std::string, Duration> covered_by_host;

    /// The hook cap gave its source no turn. Its only rows are of operations from an earlier one.
    bool rested() const { return capped > Duration() && covered == Duration(); }

    /// For how long its rows tell time. Cycles that were stored without theirs do not.
    Duration tells_time_for() const { return unit == "ns" ? covered : timed; }
    uint64_t nanoseconds(const Measure& row) const { return unit == "ns" ? row.sum : row.time; }
};

struct Table : TableHeader {
    Rows totals;
    Rows samples;
    absl::flat_hash_map<RowKey, uint64_t> printed_children;  // of a pasted report
};

struct Span {
    Time start;
    Time end;

    Duration length() const { return end - start; }
    bool overlaps(const Span& other) const { return start < other.end && other.start < end; }
    /// Whether a range that was asked for takes in this span, which a drain ended. A drain comes
    /// just after its boundary, and overlapping by no more than that does not count.
    bool reaches_into(const Span& range) const;
    /// A little less, so that it overlaps no interval next to it, even when rounded to
    /// milliseconds.
    Span inside() const { return {start + absl::Milliseconds(2), end - absl::Milliseconds(2)}; }
    bool operator==(const Span&) const = default;
};

struct Host {
    std::string name;
    std::string kernel;
    auto operator<=>(const Host&) const = default;
};

/// Where and when a profile was measured.
struct Coverage {
    std::vector<Span> spans;
    std::set<Host> hosts;
    Duration resolution;
    std::vector<std::string> unanswered;  // addresses that were asked too; never stored or merged

    void add(Span span);
    void merge(const Coverage& other);
    /// Makes a time that should have been here a gap, even at either end.
    void add_missing(Span span);

    /// From the first start to the last end. There must be a span.
    Span extent() const { return {spans.front().start, spans.back().end}; }
    std::vector<Span> gaps() const;
    Names host_names() const;
    /// Whether an event that was measured for so long, over all hosts, missed a part of the spans.
    bool is_part_time(Duration covered) const;
    /// Each host's share of a time that was added up over them.
    Duration per_host(Duration covered) const {
        return covered / std::max<size_t>(host_names().size(), 1);
    }
};

struct Profile {
    Coverage coverage;
    Dictionary dictionary;
    std::vector<Table> tables;

    /// Merges a header into the table of its name and unit, which is made if need be.
    Table& add_table(const TableHeader& header);

    /// Before one host's profile is merged with others: keeps its time apart.
    void note_covered_by_host();

    const Table* find(std::string_view name) const;
    /// A name in the code is written "block"_table, which is checked.
    const Table* find(const char* name) const = delete;
    size_t row_count() const;
    /// About how much memory it holds.
    size_t bytes() const;
};

}  // namespace iolens
