// Two reports, row by row.
#pragma once

#include "lib/query/report.h"

namespace iolens {

struct DiffMethod {
    enum class Kind { kDeltaAbs, kDelta, kRatio, kWeighted, kPerSecond, kPerIo };

    Kind kind = Kind::kDeltaAbs;
    double weights[2] = {1, 1};

    /// perf diff's -c, and per-second and per-io.
    static StatusOr<DiffMethod> parse(const std::string& text);
};

struct DiffSide {
    Report report;
    std::optional<double> ios;      // block requests in the same time
    std::optional<Report> devices;  // by device and op, if the event has them

    /// Summed over hosts, so that groups of different sizes compare.
    std::optional<double> seconds() const;
};

struct DiffRow {
    struct Part {
        bool present = false;
        double value = 0;  // in the event's unit
        double percent = 0;
        std::optional<double> per_second, per_io;
    };

    std::vector<std::string> keys;
    bool kernel = false;
    Part sides[2];     // the baseline, and the other
    double delta = 0;  // percentage points
    std::optional<double> ratio, weighted;
    double change = 0;  // by the method
    /// Whether chance alone would give such a change more than one time in twenty. Not known
    /// without counts of samples.
    std::optional<bool> within_error;
};

struct Diff {
    DiffMethod method;
    DiffSide sides[2];
    std::vector<DiffRow> rows;
};

/// Fails if the method needs what a side lacks.
StatusOr<Diff> make_diff(DiffSide baseline, DiffSide other, const DiffMethod& method);

}  // namespace iolens
