// Filter, group and weigh one table. Nothing here knows which source made it.
#pragma once

#include "lib/query/call_graph.h"
#include "lib/query/selection.h"

namespace iolens {

struct ReportSpec {
    std::string event;  // empty for the profile's first
    std::vector<Condition> where;
    std::vector<std::string> keys = {"comm", "dso", "symbol"};
    bool children = true;
    CallGraphOptions call_graph;

    /// Rows alone: no Children, and no call graphs.
    static ReportSpec flat(std::string event, std::vector<Condition> where,
                           std::vector<std::string> keys) {
        return {std::move(event),
                std::move(where),
                std::move(keys),
                false,
                {.mode = CallGraphOptions::Mode::kNone}};
    }

    /// The rows that the report needs.
    Selection selection() const;
};

struct ReportRow {
    std::vector<std::string> keys;  // the values of the report's keys
    bool kernel = false;            // of the symbol, if that is a key
    Measure self;
    uint64_t children = 0;
    CallNode call_graph;
};

struct Report {
    ReportSpec spec;
    TableHeader table;
    Coverage coverage;
    bool from_totals = false;            // otherwise from samples, with stacks
    Measure total;                       // of the lowest layer of devices
    bool has_upper_layers = false;       // which have rows only if a key tells devices apart
    uint64_t listed = 0;                 // the sum over the rows: what percentages are of
    std::vector<ReportRow> rows;         // heaviest first
    std::vector<std::string> functions;  // the names that call graphs refer to

    bool exact() const { return from_totals && table.uncounted == 0; }

    /// For how long each host measured the event: the divisor of a rate.
    Duration duration() const;
};

/// Fails on an event or key that the profile does not have, naming those that it has.
StatusOr<Report> make_report(const Profile& profile, const ReportSpec& spec);

}  // namespace iolens
