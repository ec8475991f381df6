// Group and weigh one table. Nothing here knows which source made it.
#pragma once

#include "lib/profile/stack_quality.h"
#include "lib/query/report_spec.h"

namespace iolens {

struct ReportRow {
    std::vector<std::string> keys;  // the values of the report's keys
    bool kernel = false;            // of the symbol, if that is a key
    uint32_t namesake = 0;          // the same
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
    uint64_t listed = 0;                 // what percentages are of: mostly the sum over the rows
    std::vector<ReportRow> rows;         // heaviest first
    std::vector<std::string> functions;  // the names that call graphs refer to

    uint64_t idle = 0;              // the time of that state, where it is left out
    bool has_sleeps_alone = false;  // of fsync: some calls could not be seen whole
    StackQuality user_stacks;
    bool graphs_cut_short = false;  // they were too large, so the lighter rows have none

    bool exact() const {
        return from_totals && table.uncounted == 0 && !has_sleeps_alone &&
               table.capped == Duration();
    }
    /// Somebody's report, whose percentages stand as they were printed.
    bool pasted() const { return table.unit == "percent"; }

    /// For how long each host measured the event. That of consecutive reports adds up.
    Duration covered() const;
    /// The divisor of a rate, which a table that rested has too.
    Duration duration() const;
    /// The same for one of them, whose time may differ from the others'. Never 0.
    double seconds_of(const std::string& host) const;
};

/// What the hook cap did to a table's figures, if anything.
std::optional<std::string> describe_cap(const TableHeader& table, const Coverage& coverage);
/// That, or else how long its event was on, if not for all of the time.
std::optional<std::string> describe_absence(const TableHeader& table, const Coverage& coverage);

/// Fails on an event or key that the profile does not have, naming those that it has.
StatusOr<Report> make_report(const Profile& profile, const ReportSpec& spec);

/// The event's own keys in place of perf's, if it has some.
std::vector<std::string> default_keys(std::string_view event, std::vector<std::string> otherwise);

/// The keys of a report that names none: the table's own, or else these, without those that a file
/// has no values for.
std::vector<std::string> keys_with_values(const Profile& profile, const std::string& event,
                                          std::vector<std::string> keys);

}  // namespace iolens
