#include "cli/render/json.h"

#include <absl/strings/numbers.h>

#include "cli/render/json_parts.h"
#include "cli/render/phrases.h"
#include "iolens/v1/status.pb.h"
#include "lib/alerts/alert.h"
#include "lib/base/json.h"

namespace iolens {
namespace {

Json histogram_json(const Histogram& histogram) {
    Json out = Json::array();
    for (const auto& [bucket, count] : histogram.buckets())
        out.push_back({{"from", Histogram::lower_bound(bucket)},
                       {"to", Histogram::lower_bound(bucket + 1)},
                       {"count", count}});
    return out;
}

/// Adds the totals of timed operations, and their rates.
Json with_rates(Json out, const Measure& measure, double seconds) {
    out["count"] = measure.count;
    out["total"] = measure.sum;
    add_timing(measure, out);
    out["iops"] = static_cast<double>(measure.count) / seconds;
    out["bytes_per_second"] = static_cast<double>(measure.bytes) / seconds;
    out["depth"] = static_cast<double>(measure.sum) / 1e9 / seconds;
    return out;
}

Json device_json(const DeviceLatency& device, double seconds) {
    Json out = with_rates({{"host", device.host}, {"device", device.device}, {"op", device.op}},
                          device.requests, seconds);
    out["stages"] = device.stages;
    out["actions"] = device.actions;
    out["submitters"] = Json::array();
    for (const Submitter& one : device.submitters)
        out["submitters"].push_back({{"comm", one.comm}, {"pid", one.pid}, {"share", one.share}});
    out["histogram"] = histogram_json(device.requests.histogram);
    return out;
}

/// To the nanosecond, so that it can be given back as --until. Null for 0.
Json exact_time(int64_t ns) {
    if (ns == 0) return nullptr;
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ", absl::FromUnixNanos(ns), absl::UTCTimeZone());
}

Json history_json(const v1::HistoryStatus& history) {
    return {{"directory", history.directory()},
            {"problem", history.problem()},
            {"oldest", exact_time(history.oldest_ns())},
            {"bytes", history.bytes()},
            {"limit_bytes", history.limit_bytes()},
            {"backlog", history.backlog()},
            {"lost_ns", history.lost_ns()}};
}

Json stacks_json(const StackQuality& quality) {
    return {{"stacks", quality.stacks},
            {"whole", quality.whole},
            {"named", quality.named},
            {"frames", quality.frames},
            {"named_frames", quality.named_frames}};
}

/// A row at a time: as a tree, one takes ten times the room of its text.
std::string with_rows(Json object, const auto& rows, const auto& json_of) {
    constexpr std::string_view kEnd = "]}\n";
    object["rows"] = Json::array();
    std::string text = to_line(object);
    text.resize(text.size() - kEnd.size());
    for (const auto& row : rows) {
        text += to_line(json_of(row));
        text.back() = ',';
    }
    if (!rows.empty()) text.pop_back();
    text += kEnd;
    return text;
}

Json waits_json(Json out, const Measure& waits) {
    out.update({{"contended", waits.count},
                {"total", waits.sum},
                {"max", waits.max},
                {"avg", static_cast<uint64_t>(waits.mean())}});
    return out;
}

}  // namespace

std::string report_json(const Report& report) {
    Json out{
        {"event", report.table.name},
        {"unit", report.table.unit},
        {"exact", report.exact()},
        {"count", report.total.count},
        {"total", value_json(report.pasted() ? report.listed : report.total.sum, report.table)}};
    if (!report.from_totals) out["samples"] = report.total.samples;
    out["losses"] = report.table.losses;
    if (!report.from_totals && report.table.thinned > Duration())
        out["thinned_ns"] = absl::ToInt64Nanoseconds(report.table.thinned);
    if (report.table.capped > Duration())
        out["capped_ns"] = absl::ToInt64Nanoseconds(report.table.capped);
    if (report.table.timed > Duration()) {
        out["time_ns"] = report.total.time;
        out["timed_ns"] = absl::ToInt64Nanoseconds(report.coverage.per_host(report.table.timed));
    }
    if (report.has_sleeps_alone) out["only_sleeps_of_some"] = true;
    if (report.user_stacks.stacks) out["user_stacks"] = stacks_json(report.user_stacks);
    out["covered_ns"] = absl::ToInt64Nanoseconds(report.covered());
    add_coverage(report.coverage, out);
    return with_rows(std::move(out), report.rows,
                     [&](const ReportRow& row) { return row_json(report, row); });
}

std::string latency_json(const LatencyView& view) {
    Json out{{"unit", "ns"},
             {"exact", view.block.exact()},
             {"losses", view.block.table.losses},
             {"not_measured", view.not_measured},
             {"caveats", view.caveats},
             {"covered_ns", absl::ToInt64Nanoseconds(view.block.covered())}};
    add_coverage(view.block.coverage, out);
    for (const char* list : {"devices", "stuck", "async", "blocked_submits"})
        out[list] = Json::array();
    for (const DeviceLatency& one : view.devices)
        out["devices"].push_back(device_json(one, view.block.seconds_of(one.host)));
    for (const StuckRequest& one : view.stuck)
        out["stuck"].push_back({{"host", one.host},
                                {"device", one.device},
                                {"op", one.op},
                                {"comm", one.comm},
                                {"pid", one.pid},
                                {"since", format_rfc3339(one.since)},
                                {"age", absl::ToInt64Nanoseconds(one.age)},
                                {"count", one.count},
                                {"in_flight", one.in_flight}});
    for (const AsyncLatency& one : view.async)
        out["async"].push_back(
            with_rates({{"event", one.event}, {"op", one.op}, {"punted", one.punted}},
                       one.operations, one.seconds));
    for (const BlockedSubmit& one : view.blocked_submits)
        out["blocked_submits"].push_back({{"comm", one.comm},
                                          {"cause", one.cause},
                                          {"count", one.sleeps.count},
                                          {"total", one.sleeps.sum},
                                          {"max", one.sleeps.max},
                                          {"covered_ns", std::llround(one.seconds * 1e9)}});
    return to_line(out);
}

std::string heatmap_json(const Heatmap& heatmap) {
    Json out{{"unit", "ns"}};
    add_coverage(heatmap.coverage, out);
    out["columns"] = Json::array();
    for (const Heatmap::Column& column : heatmap.columns)
        out["columns"].push_back({{"start", format_rfc3339(column.span.start)},
                                  {"end", format_rfc3339(column.span.end)},
                                  {"stuck", column.stuck},
                                  {"histogram", histogram_json(column.latency)}});
    return to_line(out);
}

std::string threads_json(const ThreadView& view) {
    Json out{{"unit", "ns"},
             {"at", format_rfc3339(view.at)},
             {"losses", view.losses},
             {"caveats", view.caveats},
             {"blocked", Json::array()},
             {"threads", Json::array()}};
    add_coverage(view.coverage, out);
    for (const BlockedThread& one : view.blocked)
        out["blocked"]
            .emplace_back(thread_json(one))
            .update({{"wait", one.wait},
                     {"syscall", one.syscall},
                     {"since", format_rfc3339(one.since)},
                     {"age", absl::ToInt64Nanoseconds(one.age)},
                     {"file", one.file},
                     {"mount", one.mount},
                     {"holder", one.holder},
                     {"holder_tid", one.holder_tid},
                     {"stack", one.stack}});
    for (const ThreadTime& one : view.threads) {
        Json& thread = out["threads"].emplace_back(thread_json(one));
        for (const char* state : {"running", "runnable", "blocked", "idle"})
            thread[state] = one.states.contains(state) ? one.states.at(state) : 0;
        thread["waits"] = one.waits;
    }
    return to_line(out);
}

std::string time_chart_json(const TimeChart& chart, bool flat) {
    Json out{{"event", chart.event},
             {"unit", chart.unit},
             {"keys", chart.keys},
             {"losses", chart.losses},
             {"columns", Json::array()}};
    add_coverage(chart.coverage, out);
    for (const TimeChart::Column& column : chart.columns) {
        const Json times{{"start", format_rfc3339(column.span.start)},
                         {"end", format_rfc3339(column.span.end)}};
        if (!flat) out["columns"].emplace_back(times)["values"] = column.values;
        for (const auto& [key, value] : column.values)
            if (flat) out["columns"].emplace_back(times).update({{"key", key}, {"value", value}});
    }
    return to_line(out);
}

std::string diff_json(const Diff& diff) {
    const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
    Json out;
    for (const DiffSide& side : diff.sides) {
        const Report& report = side.report;
        Json& about = out[&side == diff.sides ? "baseline" : "compared"];
        about = {
            {"event", report.table.name},
            {"unit", report.table.unit},
            {"exact", report.exact()},
            {"total", value_json(report.pasted() ? report.listed : report.total.sum, report.table)},
            {"samples", report.total.samples},
            {"seconds", or_null(side.seconds())},
            {"ios", or_null(side.ios)},
            {"losses", report.table.losses}};
        add_coverage(report.coverage, about);
    }
    return with_rows(std::move(out), diff.rows, [&](const DiffRow& row) {
        Json one;
        for (size_t i = 0; i < row.keys.size(); ++i)
            one[diff.sides[0].report.spec.keys[i]] = row.keys[i];
        const auto& [before, after] = row.sides;
        one.update({{"baseline", before.value},
                    {"self", after.value},
                    {"baseline_percent", before.percent},
                    {"percent", after.percent},
                    {"delta", row.delta},
                    {"ratio", or_null(row.ratio)},
                    {"wdiff", or_null(row.weighted)},
                    {"baseline_per_second", or_null(before.per_second)},
                    {"per_second", or_null(after.per_second)},
                    {"baseline_per_io", or_null(before.per_io)},
                    {"per_io", or_null(after.per_io)},
                    {"within_error", or_null(row.within_error)}});
        return one;
    });
}

std::string locks_json(const LockView& view, const std::vector<Report>& stacks) {
    Json out{{"unit", "ns"},
             {"exact", std::ranges::all_of(view.types, &Report::exact)},
             {"not_measured", view.not_measured},
             {"covered_ns", absl::ToInt64Nanoseconds(view.types.front().covered())}};
    add_coverage(view.types.front().coverage, out);
    for (const char* list : {"locks", "types", "spinning", "waiters", "holders"})
        out[list] = Json::array();
    for (const LockRow& row : view.rows) {
        Json lock = waits_json({{"lock", row.lock},
                                {"class", row.lock_class},
                                {"event", row.event},
                                {"host", row.host},
                                {"type", row.type},
                                {"caller", row.caller},
                                {"holder", row.holder}},
                               row.waits);
        lock.update({{"samples", row.waits.samples},
                     {"class_per_second", row.class_rate},
                     {"baseline_per_second", row.baseline ? Json(*row.baseline) : Json()}});
        out["locks"].push_back(std::move(lock));
    }
    for (const Report& types : view.types) {
        out["losses"][types.table.name] = types.table.losses;
        for (const ReportRow& row : types.rows)
            out["types"].push_back(waits_json(
                {{"event", types.table.name}, {"host", row.keys[0]}, {"type", row.keys[1]}},
                row.self));
    }
    for (const Spinning& one : view.spinning)
        out["spinning"].push_back(
            {{"caller", one.caller}, {"share", one.share}, {"samples", one.samples}});
    for (const Report& report : stacks) {
        for (const ReportRow& row : report.rows) {
            Json task = row_json(report, row);
            task["branches"] = graph_json(report, row.call_graph);
            out[report.table.name == "lock.holder"_table ? "holders" : "waiters"].push_back(
                std::move(task));
        }
    }
    return to_line(out);
}

std::string alerts_json(const std::vector<Alert>& alerts) {
    Json list = Json::array();
    for (const Alert& alert : alerts) list.push_back(alert_json(alert));
    return to_line({{"alerts", list}});
}

std::string fleet_json(const std::vector<FleetHost>& hosts) {
    Json list = Json::array();
    for (const auto& [host, until] : hosts)
        list.push_back({{"host", host.name},
                        {"kernel", host.kernel},
                        {"shipped_until", format_rfc3339(until)}});
    return to_line({{"hosts", std::move(list)}});
}

std::string status_json(const v1::DaemonStatus& status) {
    Json sources = Json::array();
    for (const v1::SourceStatus& source : status.sources())
        sources.push_back({{"event", source.event()},
                           {"on", source.on()},
                           {"detail", source.detail()},
                           {"runs_one_second_in", source.runs_one_second_in()},
                           {"losses", Losses(source.losses().begin(), source.losses().end())}});
    const v1::FleetStatus& fleet = status.fleet();
    const Json shipping{{"url", fleet.url()},
                        {"problem", fleet.problem()},
                        {"shipped_until", exact_time(fleet.shipped_until_ns())},
                        {"backlog", fleet.backlog()}};
    const Json cap{{"cap", status.hook_cap().cap()}, {"cpu_share", status.hook_cap().cpu_share()}};
    return to_line({{"version", status.version()},
                    {"host", status.host()},
                    {"kernel", status.kernel()},
                    {"started", format_rfc3339(absl::FromUnixNanos(status.started_ns()))},
                    {"interval_ns", status.interval_ns()},
                    {"sources", std::move(sources)},
                    {"alerts_firing", status.alerts_firing()},
                    {"stack_cpu_share", status.stack_cpu_share()},
                    {"stack_limit", status.stack_limit()},
                    {"hook_cap", status.has_hook_cap() ? cap : Json()},
                    {"user_stacks", stacks_json(quality_of(status.user_stacks()))},
                    {"durable_until", exact_time(status.history().durable_until_ns())},
                    {"history", status.has_history() ? history_json(status.history()) : Json()},
                    {"fleet", status.has_fleet() ? shipping : Json()},
                    {"warnings", std::vector(status.warnings().begin(), status.warnings().end())}});
}

}  // namespace iolens
