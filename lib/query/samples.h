// The rows of one table that a question is about: what reports and exports start from.
#pragma once

#include "lib/query/report_spec.h"

namespace iolens {

struct Samples {
    struct Row {
        RowKey key;
        const Measure* measure;
        bool upper_layer;  // of stacked devices, whose I/O is also in the lower one
    };

    const Dictionary& dictionary;
    const Coverage& coverage;
    const Table& table;
    bool from_totals = false;
    size_t max_stack = SIZE_MAX;
    std::vector<Row> rows;
    bool has_upper_layers = false;
    uint64_t hidden = 0;  // the sum of what ReportSpec::only left out
    uint64_t idle = 0;    // and of the idle time that was not asked for

    std::span<const FrameId> stack(const Row& row) const {
        const Stack& whole = dictionary.stacks[row.key.stack];
        return {whole.data(), std::min(whole.size(), max_stack)};
    }

    /// In order. Their measures lie all over a large table, so they are fetched ahead.
    void for_each_row(const auto& visit) const {
        constexpr size_t kAhead = 8;
        for (size_t i = 0; i < rows.size(); ++i) {
            const Row& later = rows[std::min(i + kAhead, rows.size() - 1)];
            __builtin_prefetch(later.measure);
            __builtin_prefetch(&later.measure->histogram);
            visit(rows[i]);
        }
    }
};

/// Fails on an event or key that the profile does not have, naming those that it has.
StatusOr<Samples> select_samples(const Profile& profile, const ReportSpec& spec);

/// Whether a sample is a program's: of its own thread, or of a worker that io_uring runs for it.
bool is_of_a_program(const Dictionary& dictionary, RowKey key);

/// By RE2's syntax.
Status check_pattern(const std::string& pattern);

}  // namespace iolens
