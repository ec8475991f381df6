// What writers and readers both know of deploy/clickhouse/schema.sql.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "lib/query/selection.h"

namespace iolens {

enum class Part : int8_t { kHeader, kLoss, kTotal, kSample };

/// The labels that have a column each. Any other is in label_names and label_values.
inline constexpr auto kLabelColumns = std::to_array<std::string_view>(
    {"host",      "kernel", "comm", "pid",   "cgroup", "unit",   "container", "device", "kname",
     "partition", "level",  "op",   "stage", "action", "since",  "request",   "punted", "state",
     "syscall",   "type",   "lock", "class", "caller", "holder", "tree"});

inline bool has_column(std::string_view label) {
    return std::ranges::count(kLabelColumns, label) > 0;
}

/// Rows' labels that the schema has no column for. A host may also have a static label of such a
/// name, which then stands in all its rows instead.
inline constexpr auto kLabelsWithoutColumns =
    std::to_array<std::string_view>({"kind", "by", "multipath"});

inline bool may_be_either(std::string_view label) {
    return std::ranges::count(kLabelsWithoutColumns, label) > 0;
}

/// Whether it is the same in all of a host's rows: its name, its kernel, or a static label.
/// `static_labels` has those that may be either, and are static.
inline bool is_host_label(std::string_view label, const Names& static_labels = {}) {
    if (may_be_either(label)) return static_labels.contains(label);
    return label == "host" || label == "kernel" || !(has_column(label) || is_frame_key(label));
}

inline std::vector<Condition> on_hosts(std::vector<Condition> where,
                                       const Names& static_labels = {}) {
    std::erase_if(where, [&](const Condition& condition) {
        return !is_host_label(condition.label, static_labels);
    });
    return where;
}

/// A condition on the column `minute`, in the forms that both partitions and keys prune by.
inline std::string minutes_in(Span span) {
    const auto seconds = [](Time time) {
        return std::clamp<int64_t>(absl::ToUnixSeconds(time), 86'400,
                                   4'102'444'800);  // to the year 2100
    };
    return fmt::format(
        "minute BETWEEN toDateTime({0}) AND toDateTime({1}) AND toStartOfHour(minute) BETWEEN "
        "toDateTime({0} - 3599) AND toDateTime({1})",
        seconds(span.start), seconds(span.end));
}

}  // namespace iolens
