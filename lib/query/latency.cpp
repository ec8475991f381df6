#include "lib/query/latency.h"

#include <algorithm>

#include "lib/query/layers.h"

namespace iolens {
namespace {

constexpr size_t kTopSubmitters = 3;
constexpr size_t kCauseFrames = 3;

/// None if the event was not measured, or lacks a label of the conditions.
std::vector<ReportRow> rows_of(const Profile& profile, const ReportSpec& spec) {
    StatusOr<Report> report = make_report(profile, spec);
    return report.ok() ? std::move(report->rows) : std::vector<ReportRow>{};
}

double seconds_of(const Profile& profile, const Table& table) {
    return Report{.table = table, .coverage = profile.coverage}.seconds_of({});
}

/// Queue and device time are sampled, but their sum is known exactly.
void fit_stages(DeviceLatency& device) {
    if (!device.stages.contains("device")) return;
    const uint64_t sampled = device.stages["queue"] + device.stages["device"];
    if (sampled == 0) return;
    const double queued =
        static_cast<double>(device.stages["queue"]) / static_cast<double>(sampled);
    device.stages["queue"] =
        static_cast<uint64_t>(queued * static_cast<double>(device.requests.sum));
    device.stages["device"] = device.requests.sum - device.stages["queue"];
}

std::vector<DeviceLatency> devices_of(const Profile& profile, const Report& block) {
    std::map<std::vector<std::string>, DeviceLatency> devices;
    const auto device = [&](const ReportRow& row) -> DeviceLatency& {
        const std::vector<std::string>& keys = row.keys;
        return devices
            .try_emplace({keys[0], keys[1], keys[2]}, DeviceLatency{keys[0], keys[1], keys[2]})
            .first->second;
    };
    const auto rows = [&](const std::string& event, std::vector<std::string> keys) {
        keys.insert(keys.begin(), block.spec.keys.begin(), block.spec.keys.end());
        return rows_of(profile, ReportSpec::flat(event, block.spec.where, std::move(keys)));
    };

    for (const ReportRow& row : block.rows) device(row).requests = row.self;
    for (const ReportRow& row : rows("block.size"_table, {})) device(row).sizes = row.self;
    for (const ReportRow& row : rows("block.action"_table, {"action"_label}))
        device(row).actions[row.keys[3]] = row.self.count;
    for (const ReportRow& row : rows("block.stage"_table, {"stage"_label})) {
        device(row).stages[row.keys[3]] = row.self.sum;
        if (row.keys[3] != "queue") device(row).stage_samples += row.self.samples;
    }
    for (const ReportRow& row : rows("block"_table, {"comm"_label, "pid"_label}))
        device(row).submitters.push_back(
            {row.keys[3], row.keys[4], static_cast<double>(row.self.sum)});

    std::vector<DeviceLatency> result;
    for (auto& [keys, one] : devices) {
        fit_stages(one);
        double waited = 0;
        for (const Submitter& submitter : one.submitters) waited += submitter.share;
        one.submitters.resize(std::min(one.submitters.size(), kTopSubmitters));
        for (Submitter& submitter : one.submitters) submitter.share /= std::max(waited, 1.0);
        result.push_back(std::move(one));
    }
    std::ranges::sort(result, std::greater{}, &DeviceLatency::total_time);
    return result;
}

/// Requests of one submitter that got stuck in the same second share a line.
std::vector<StuckRequest> stuck_of(const Profile& profile, const std::vector<Condition>& where) {
    constexpr Duration kRounding = absl::Milliseconds(20);
    std::map<std::tuple<std::vector<std::string>, int64_t, bool>, StuckRequest> groups;
    for (const ReportRow& row :
         rows_of(profile, ReportSpec::flat("block.stuck"_table, where,
                                           {"host"_label, "device"_label, "op"_label, "comm"_label,
                                            "pid"_label, "since"_label, "request"_label}))) {
        const std::vector<std::string> keys(row.keys.begin(), row.keys.begin() + 5);
        Time since;
        if (!absl::ParseTime(absl::RFC3339_full, row.keys[5], &since, nullptr)) continue;
        const Duration age = absl::Nanoseconds(row.self.max);
        const bool in_flight = since + age + kRounding >= profile.coverage.extent().end;
        const StuckRequest first{keys[0], keys[1], keys[2], keys[3],  keys[4],
                                 since,   age,     0,       in_flight};
        StuckRequest& group =
            groups.try_emplace({keys, absl::ToUnixSeconds(since), in_flight}, first).first->second;
        group.age = std::max(group.age, age);
        ++group.count;
    }
    std::vector<StuckRequest> stuck;
    stuck.reserve(groups.size());
    for (auto& [key, group] : groups) stuck.push_back(std::move(group));
    std::ranges::sort(stuck, std::greater{},
                      [](const StuckRequest& one) { return std::pair(one.in_flight, one.age); });
    return stuck;
}

std::vector<AsyncLatency> async_of(const Profile& profile, const std::vector<Condition>& where) {
    std::vector<AsyncLatency> result;
    for (const TableName event : {"aio"_table, "uring"_table}) {
        const auto punts =
            rows_of(profile, ReportSpec::flat(event, where, {"op"_label, "punted"_label}));
        for (const ReportRow& row :
             rows_of(profile, ReportSpec::flat(event, where, {"op"_label}))) {
            AsyncLatency& one = result.emplace_back(AsyncLatency{
                event, row.keys[0], row.self, seconds_of(profile, *profile.find(event))});
            for (const ReportRow& part : punts)
                if (part.keys == std::vector<std::string>{one.op, "yes"})
                    one.punted = part.self.count;
        }
    }
    return result;
}

std::vector<BlockedSubmit> blocked_submits_of(const Profile& profile,
                                              std::vector<Condition> where) {
    const Table* table = profile.find("offcpu"_table);
    if (!table) return {};
    where.push_back({"syscall"_label, "io_submit"});
    RowFilter filter(profile.dictionary, where);
    std::map<std::pair<std::string, std::vector<std::string>>, Measure> sleeps;
    for (const auto& [key, measure] : table->samples)
        if (filter(key))
            sleeps[{profile.dictionary.label(key.labels, "comm"_label),
                    telling_frames(profile.dictionary, key.stack, kCauseFrames)}]
                .merge(measure);

    std::vector<BlockedSubmit> result;
    result.reserve(sleeps.size());
    for (const auto& [who, measure] : sleeps)
        result.push_back({who.first, who.second, measure, seconds_of(profile, *table)});
    std::ranges::sort(result, std::greater{},
                      [](const BlockedSubmit& one) { return one.sleeps.sum; });
    result.resize(std::min(result.size(), kTopSubmitters));
    return result;
}

}  // namespace

uint64_t DeviceLatency::total_time() const {
    uint64_t total = requests.sum;
    for (const auto& [stage, time] : stages)
        if (stage == "tag" || stage == "throttle") total += time;
    return total;
}

std::vector<std::string> latency_events() {
    return {"block"_table, "block.stage"_table, "aio"_table, "uring"_table, "offcpu"_table};
}

StatusOr<LatencyView> make_latency_view(const Profile& profile,
                                        const std::vector<Condition>& where) {
    ASSIGN_OR_RETURN(
        Report block,
        make_report(profile, ReportSpec::flat("block"_table, where,
                                              {"host"_label, "device"_label, "op"_label})));
    LatencyView view{.devices = devices_of(profile, block),
                     .stuck = stuck_of(profile, where),
                     .async = async_of(profile, where),
                     .blocked_submits = blocked_submits_of(profile, where)};
    view.block = std::move(block);
    for (const std::string& event : latency_events()) {
        if (const Table* table = profile.find(event); !table)
            view.not_measured.push_back(event);
        else if (!check_keys({.where = where}, {*table}).ok())
            view.filtered_out.push_back(event);
        else if (const auto cap = describe_cap(*table, profile.coverage))
            view.caveats.push_back(*cap);
    }
    if (const Table* stuck = profile.find("block.stuck"_table);
        stuck && stuck->losses.contains("samples_full"))
        view.unlisted_stuck = stuck->losses.at("samples_full");
    return view;
}

Status Heatmap::add(const Profile& step, const ReportSpec& spec) {
    if (step.coverage.spans.empty() || !step.find(spec.event)) return {};
    ASSIGN_OR_RETURN(const Report report, make_report(step, spec));
    if (report.table.unit != "ns" || (report.total.count > 0 && report.total.histogram.empty()))
        return error(Code::kInvalidArgument, "{} has no latencies to draw", spec.event);
    coverage.merge(step.coverage);
    columns.push_back(
        {step.coverage.extent(), report.total.histogram, !stuck_of(step, spec.where).empty()});
    return {};
}

}  // namespace iolens
