#include "lib/fleet/fleet_sql.h"

#include <absl/strings/str_replace.h>

#include "lib/fleet/schema.h"

namespace iolens {
namespace {

// A shipment is filed under the minute that it starts in, and is at most an interval longer than
// ten.
constexpr Duration kLongestShipment = absl::Minutes(71);

/// A label's name becomes SQL only if it is one of ours.
std::string value_of(const std::string& label) {
    return has_column(label)
               ? fmt::format("`{}`", label)
               : fmt::format("label_values[indexOf(label_names, {})]", sql_text(label));
}

std::string comparison_with(const std::string& value) {
    if (value.find('*') == std::string::npos) return " = " + sql_text(value);
    return " LIKE " + sql_text(absl::StrReplaceAll(
                          value, {{"\\", "\\\\"}, {"%", "\\%"}, {"_", "\\_"}, {"*", "%"}}));
}

/// Conditions on one label are alternatives. Frames are not here to be tested.
std::string matches(const FleetQuery& query, bool of_hosts) {
    std::map<std::string, std::vector<std::string>> tests;
    for (const auto& [label, value] : query.selection.where)
        if (!is_frame_key(label) && is_host_label(label, query.static_labels) == of_hosts)
            tests[label].push_back(value_of(label) + comparison_with(value));
    std::string sql = "1";
    for (const auto& [label, any] : tests) sql += fmt::format(" AND ({})", fmt::join(any, " OR "));
    return sql;
}

std::string chosen_shipments(const FleetQuery& query) {
    // A host's minute ends a moment after the clock's, and that must not bring it in.
    const Span span = query.span;
    const Duration slack = std::min(absl::Seconds(2), span.length() / 4);
    return fmt::format(
        "{0} AND end_ns > {1} AND start_ns < {2} AND (end_ns > {1} + {3} OR start_ns > {1} - {3}) "
        "AND (start_ns < {2} - {3} OR end_ns < {2} + {3}) AND {4}",
        minutes_in({span.start - kLongestShipment, span.end}), absl::ToUnixNanos(span.start),
        absl::ToUnixNanos(span.end), absl::ToInt64Nanoseconds(slack), matches(query, true));
}

}  // namespace

std::string static_labels_sql(const Names& names, Span span) {
    std::vector<std::string> texts;
    std::ranges::transform(names, std::back_inserter(texts), sql_text);
    return fmt::format(
        "SELECT DISTINCT name, value FROM iolens.shipments ARRAY JOIN label_names AS name, "
        "label_values AS value WHERE {} AND name IN ({})",
        minutes_in({span.start - kLongestShipment, span.end}), fmt::join(texts, ", "));
}

std::string spans_sql(const FleetQuery& query) {
    return fmt::format(
        "SELECT minute, {0}min(starts), max(ends), max(resolution_ns) FROM iolens.shipments "
        "ARRAY JOIN span_starts AS starts, span_ends AS ends WHERE {1} "
        "GROUP BY minute, {0}intDiv(starts, 1000000000), intDiv(ends, 1000000000)",
        query.by_host ? "host, " : "", chosen_shipments(query));
}

std::vector<std::string> kept_labels(const FleetQuery& query) {
    const Selection& selection = query.selection;
    if (selection.keys.empty()) return label_columns();
    Names labels(selection.keys.begin(), selection.keys.end());
    labels.insert(
        {"level"_label, "multipath"_label});  // layers of a stacked device must not be added up
    if (query.by_host) labels.insert("host"_label);
    for (const Condition& condition : selection.where) labels.insert(condition.label);
    std::erase_if(labels, is_frame_key);
    return {labels.begin(), labels.end()};
}

uint64_t step_of(Time minute, Span minutes, uint32_t steps) {
    return (minute - minutes.start) * steps / (minutes.length() + absl::Minutes(1));
}

std::string measures_sql(const FleetQuery& query, Span minutes, bool with_samples,
                         size_t most_rows) {
    const Selection& selection = query.selection;
    std::vector<std::string> keys;
    if (query.steps > 1)
        keys.push_back(fmt::format("toUInt64(intDiv((toUInt32(minute) - {}) * {}, {}))",
                                   absl::ToUnixSeconds(minutes.start), query.steps,
                                   absl::ToInt64Seconds(minutes.length() + absl::Minutes(1))));
    keys.insert(keys.end(), {"table_name", "value_unit", "part", "detail", "stack"});
    std::ranges::transform(kept_labels(query), std::back_inserter(keys), value_of);
    if (selection.keys.empty()) keys.insert(keys.end(), {"label_names", "label_values"});

    std::string where =
        fmt::format("{} AND {} AND (part IN ('header', 'loss') OR ({}))", minutes_in(minutes),
                    matches(query, true), matches(query, false));
    if (!with_samples) where += " AND part IN ('header', 'loss', 'total')";
    if (!selection.events.empty()) {
        std::vector<std::string> events;
        std::ranges::transform(selection.events, std::back_inserter(events), sql_text);
        where +=
            fmt::format(" AND (event IN ({0}) OR table_name IN ({0}))", fmt::join(events, ", "));
    }
    return fmt::format(
        "SELECT {0}, sum(events), sum(total), max(largest), sum(samples), sum(bytes), sum(errors), "
        "sumMap(buckets, bucket_counts), sum(toFloat64(total)) FROM iolens.measures WHERE {1} AND "
        "batch GLOBAL IN "
        "(SELECT max(batch) FROM iolens.shipments WHERE {2} GROUP BY host, start_ns) GROUP BY {0} "
        "LIMIT {3}",
        fmt::join(keys, ", "), where, chosen_shipments(query), most_rows);
}

std::string stacks_sql(std::span<const uint64_t> ids) {
    return fmt::format(
        "SELECT id, modules, build_ids, symbols, offsets, biases, namesakes, in_kernel FROM "
        "iolens.stacks "
        "WHERE id IN ({}) LIMIT 1 BY id",
        fmt::join(ids, ","));
}

}  // namespace iolens
