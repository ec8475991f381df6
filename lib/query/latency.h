// Where the time of each device's I/O went: several reports, joined.
#pragma once

#include "lib/query/report.h"

namespace iolens {

inline constexpr std::array<const char*, 4> kStageOrder = {"throttle", "tag", "queue", "device"};

struct Submitter {
    std::string comm;
    std::string pid;
    double share;  // of the time waited
};

struct DeviceLatency {
    std::string host;
    std::string device;
    std::string op;
    Measure requests;
    Measure sizes;
    std::map<std::string, uint64_t> stages;   // nanoseconds
    std::map<std::string, uint64_t> actions;  // merge, split, requeue
    uint64_t stage_samples = 0;
    std::vector<Submitter> submitters;

    uint64_t total_time() const;
};

struct StuckRequest {
    std::string host;
    std::string device;
    std::string op;
    std::string comm;  // empty if unknown
    std::string pid;
    Time since;
    Duration age;
    uint64_t count;
    bool in_flight;  // at the end of the profile
};

struct AsyncLatency {
    std::string event;
    std::string op;
    Measure operations;
    double seconds = 0;  // that they stand for
    uint64_t punted = 0;
};

/// Time that tasks slept inside a call that is meant not to.
struct BlockedSubmit {
    std::string comm;
    std::vector<std::string> cause;  // innermost first
    Measure sleeps;
    double seconds = 0;
};

struct LatencyView {
    Report block;                        // for its coverage, accuracy and duration
    std::vector<DeviceLatency> devices;  // most time first
    std::vector<StuckRequest> stuck;     // oldest first
    std::vector<AsyncLatency> async;
    std::vector<BlockedSubmit> blocked_submits;
    std::vector<std::string> not_measured;
    std::vector<std::string> filtered_out;  // events that lack a label of the conditions
    std::vector<std::string> caveats;
    uint64_t unlisted_stuck = 0;
};

/// The events that a view is made from.
std::vector<std::string> latency_events();

StatusOr<LatencyView> make_latency_view(const Profile& profile,
                                        const std::vector<Condition>& where);

/// Latency against time.
struct Heatmap {
    struct Column {
        Span span;
        Histogram latency;
        bool stuck;
    };
    Coverage coverage;
    std::vector<Column> columns;

    Status add(const Profile& step, const ReportSpec& spec);
};

}  // namespace iolens
