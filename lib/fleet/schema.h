// What writers and readers both know of deploy/clickhouse/schema.sql.
#pragma once

#include <algorithm>
#include <string_view>

#include "lib/query/selection.h"

namespace iolens {

enum class Part : int8_t { kHeader, kLoss, kTotal, kSample };

/// Measure::unended has no column. It is the count of this bucket, which no histogram has, and
/// adds up modulo 2^64.
inline constexpr uint16_t kUnendedBucket = UINT16_MAX;

/// Any other label is in label_names and label_values.
inline bool has_column(std::string_view label) {
    const schema::Label* declared = find_declared(schema::kLabels, label);
    return declared && declared->stored == schema::Stored::kInColumn;
}

inline const std::vector<std::string>& label_columns() {
    static const std::vector<std::string> columns =
        schema::labels_where([](const schema::Label& label) { return has_column(label.name); });
    return columns;
}

/// Whether it is a row's label without a column. A host may also have a static label of that name,
/// which then stands in all its rows instead.
inline bool may_be_either(std::string_view label) {
    return find_declared(schema::kLabels, label) && !has_column(label) && !is_frame_key(label);
}

/// Whether it is the same in all of a host's rows: its name, its kernel, or a static label.
/// `static_labels` has those that may be either, and are static.
inline bool is_host_label(std::string_view label, const Names& static_labels = {}) {
    if (may_be_either(label)) return static_labels.contains(label);
    return !find_declared(schema::kLabels, label) ||
           schema::has_scope(label, schema::Scope::kHost) ||
           schema::has_scope(label, schema::Scope::kFleet);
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
