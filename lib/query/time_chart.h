// An event's total against time, by any keys.
#pragma once

#include "lib/query/threads.h"

namespace iolens {

struct TimeChart {
    struct Column {
        Span span;
        Amounts values;  // by the keys' values, with spaces between
    };

    std::string event;
    std::string unit;
    std::vector<std::string> keys;
    Coverage coverage;  // of the steps that have the event
    std::vector<Column> columns;
    Losses losses;
};

/// Of steps in order of time.
StatusOr<TimeChart> make_time_chart(std::span<const Profile> steps, const ReportSpec& spec);

/// By wait for `wall`, by device for the block layer, and else by command.
std::vector<std::string> chart_keys(std::string_view event);

}  // namespace iolens
