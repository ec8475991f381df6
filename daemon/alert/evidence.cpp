#include "daemon/alert/evidence.h"

#include "lib/base/text.h"
#include "lib/diagnose/diagnose.h"
#include "lib/query/locks.h"
#include "lib/query/slow.h"

namespace iolens {
namespace {

constexpr size_t kStacksListed = 3;
constexpr size_t kFramesListed = 32;

using Frames = std::vector<std::string>;

Frames innermost(const Dictionary& dictionary, StackId stack) {
    Frames frames;
    for (const FrameId frame : dictionary.stacks[stack] | std::views::take(kFramesListed))
        frames.push_back(symbol_name(dictionary, dictionary.frames[frame]).substr(0, 200));
    return frames;
}

std::map<Frames, double> rates_by_stack(const Profile& profile, const std::string& event) {
    std::map<Frames, double> rates;
    if (const Table* table = profile.find(event); table && table->covered > Duration())
        for (const auto& [key, measure] : table->samples)
            if (key.stack != StackId{})
                rates[innermost(profile.dictionary, key.stack)] +=
                    static_cast<double>(measure.sum) / absl::ToDoubleSeconds(table->covered);
    return rates;
}

void add_grown_stacks(const Profile& before, const Profile& after, Alert& alert) {
    std::map<Frames, double> earlier = rates_by_stack(before, alert.event());
    const std::map<Frames, double> later = rates_by_stack(after, alert.event());
    std::vector<std::pair<double, const Frames*>> growth;
    for (const auto& [frames, rate] : later)
        if (rate > earlier[frames]) growth.emplace_back(rate - earlier[frames], &frames);
    std::ranges::sort(growth, std::greater{});
    for (const auto& [grown, frames] : growth | std::views::take(kStacksListed)) {
        v1::GrownStack& stack = *alert.add_stacks();
        stack.mutable_frames()->Add(frames->begin(), frames->end());
        stack.set_before(earlier[*frames]);
        stack.set_after(later.at(*frames));
    }
}

void add_lock(const Profile& after, Alert& alert) {
    const StatusOr<Report> locks =
        make_report(after, ReportSpec::flat(alert.event(), {}, {"lock"_label}));
    if (!locks.ok() || locks->rows.empty()) return;
    alert.set_lock(locks->rows.front().keys.front());
    alert.set_locks(locks->rows.size());
    const Holding holding = main_holding(after, {{"lock"_label, alert.lock()}});
    alert.set_holder(holding.comm);
    alert.set_holder_state(holding.state);
    for (const std::string& frame : innermost(after.dictionary, holding.stack))
        alert.add_holder_stack(frame);
}

struct IoRate {
    double requests;
    double bytes;
};

std::optional<IoRate> io_rate(Span span, std::vector<Condition> devices,
                              const FetchProfile& fetch) {
    const ReportSpec spec = ReportSpec::flat("block"_table, std::move(devices), {"host"_label});
    const StatusOr<Report> report = make_report(fetch(span, spec.selection()), spec);
    if (!report.ok()) return std::nullopt;
    const double seconds = absl::ToDoubleSeconds(report->duration());
    return IoRate{static_cast<double>(report->total.count) / seconds,
                  static_cast<double>(report->total.bytes) / seconds};
}

void add_io_rates(std::vector<Condition> where, Span before, Span during, const FetchProfile& fetch,
                  Alert& alert) {
    if (const auto host = io_rate(before, {}, fetch)) alert.set_iops_before(host->requests);
    if (const auto host = io_rate(during, {}, fetch)) alert.set_iops_after(host->requests);

    std::erase_if(where, [](const Condition& condition) {
        return condition.label != "device"_label && condition.label != "kname"_label;
    });
    if (where.empty()) return;
    if (const auto device = io_rate(before, where, fetch)) {
        alert.set_device_iops_before(device->requests);
        alert.set_device_bytes_before(device->bytes);
    }
    if (const auto device = io_rate(during, where, fetch)) {
        alert.set_device_iops_after(device->requests);
        alert.set_device_bytes_after(device->bytes);
    }
}

void add_findings(const Profile& before, const Profile& during, Alert& alert) {
    constexpr int kMost = 3;
    StatusOr<Diagnosis> diagnosis = diagnose({&during, 1}, {&before, 1}, {});
    if (!diagnosis.ok()) return;
    // An alert about one lock, device or mount must not lead with what else is wrong on the host.
    const auto is_about = [](const Finding& finding, const v1::Label& label) {
        const std::string& value = label.value();
        if (label.name() == "mount"_label) return finding.mount == value;
        if (label.name() == "wait"_label) return finding.wait == value;
        if (label.name() == "class"_label && finding.cause == "fs-frozen")
            return value == "sb_writers";
        return (label.name() != "device"_label && label.name() != "class"_label) ||
               finding.place == value ||
               (label.name() == "class"_label && finding.cause == "user-lock" &&
                finding.summary.find(value) != std::string::npos) ||
               std::ranges::count(finding.trace.where, Condition{label.name(), value}) > 0 ||
               std::ranges::count(finding.chain, value, &ChainLink::device) > 0;
    };
    for (const Finding& finding : diagnosis->findings)
        if (std::ranges::all_of(alert.labels(), std::bind_front(is_about, std::cref(finding))) &&
            alert.findings_size() < kMost &&
            std::ranges::count(alert.findings(), finding.cause, &v1::AlertFinding::cause) == 0)
            add_finding(finding, alert);
}

/// Of the alert's own device, file system or process, if it is about one.
void add_slowest(const Profile& during, std::vector<Condition> where, Alert& alert) {
    constexpr size_t kMost = 3;
    std::erase_if(where, [](const Condition& one) {
        return one.label != "device"_label && one.label != "mount"_label &&
               !schema::has_scope(one.label, schema::Scope::kTask);
    });
    const StatusOr<SlowView> view = make_slow_view(during, slow_events(), where, kMost);
    if (!view.ok()) return;
    for (const Operation& one : view->operations) {
        v1::SlowOperation& out = *alert.add_slowest();
        out.set_event(one.event);
        out.set_what(one.what);
        out.set_start_ns(absl::ToUnixNanos(one.start));
        out.set_duration_ns(absl::ToInt64Nanoseconds(one.duration));
        out.set_comm(one.comm);
        out.set_tid(one.tid);
        out.set_file(one.file);
        out.set_device(one.device);
    }
}

std::string summarize(const Alert& alert) {
    std::vector<std::string> labels;
    for (const v1::Label& label : alert.labels())
        labels.push_back(label.name() + "=" + label.value());
    std::string subject = fmt::format("{} {}{}{}", alert.event(), alert.statistic(),
                                      labels.empty() ? "" : " of ", fmt::join(labels, " "));
    if (!alert.lock().empty() && alert.statistic() == "total" && labels.size() == 1 &&
        (alert.labels(0).name() == "class"_label || alert.labels(0).name() == "lock"_label))
        subject = "Waiting for " + alert.lock() +
                  (alert.locks() > 1 ? fmt::format(" and {} more", alert.locks() - 1) : "");
    const auto value = [&](double number) { return format_value(number, alert.unit()); };
    if (alert.has_before())
        return fmt::format("{} grew from {} to {}", subject, value(alert.before()),
                           value(alert.after()));
    return fmt::format("{} is {}", subject, value(alert.after())) +
           (alert.threshold() > 0 ? ", above " + value(alert.threshold()) : "");
}

std::string diff_command(const std::string& event, const std::vector<Condition>& where, Span before,
                         Span after) {
    std::string command = "iolens diff -e " + shell_word(event);
    for (const Condition& condition : where)
        command += " --where " + shell_word(condition.label + "=" + condition.value);
    return command + fmt::format(" --baseline-since {} --baseline-until {} --since {} --until {}",
                                 format_rfc3339(before.start), format_rfc3339(before.end),
                                 format_rfc3339(after.start), format_rfc3339(after.end));
}

Span inside(int64_t start_ns, int64_t end_ns) {
    return Span{absl::FromUnixNanos(start_ns), absl::FromUnixNanos(end_ns)}.inside();
}

}  // namespace

void add_finding(const Finding& finding, Alert& alert) {
    v1::AlertFinding& out = *alert.add_findings();
    out.set_cause(finding.cause);
    out.set_summary(finding.summary);
    out.set_advice(finding.advice);
    out.set_culprit(finding.culprit);
    const auto add = [&](LabelName name, const std::string& value) {
        if (value.empty()) return;
        v1::Label& label = *out.add_involves();
        label.set_name(std::string(name));
        label.set_value(value);
    };
    if (!finding.sufferers.empty() && finding.chain.empty())
        add("comm"_label, finding.sufferers.front().comm);
    for (const ChainLink& link : finding.chain) {
        add("comm"_label, link.comm);
        add("file"_label, link.file);
        add("device"_label, link.device);
    }
}

void add_evidence(const Rule& rule, Alert& alert, const FetchProfile& fetch) {
    Selection selection{.events = {rule.event}};
    for (const Condition& condition :
         rule.where)  // they would be alternatives to the alert's labels
        if (std::ranges::count(rule.by, condition.label) == 0) selection.where.push_back(condition);
    for (const v1::Label& label : alert.labels())
        selection.where.push_back({label.name(), label.value()});

    const Span before = inside(alert.before_span().start_ns(), alert.before_span().end_ns());
    const Span during = inside(alert.since_ns(), alert.fired_ns());
    const Profile after = fetch(during, selection);
    add_grown_stacks(fetch(before, selection), after, alert);
    add_lock(after, alert);
    add_io_rates(selection.where, before, during, fetch, alert);
    const Profile everything = fetch(during, {});
    add_slowest(everything, selection.where, alert);
    const bool is_a_finding = alert.findings_size() > 0;
    add_findings(fetch(before, {{"block"_table, "wall"_table}}), everything, alert);
    alert.set_summary(is_a_finding ? alert.findings(0).summary() : summarize(alert));
    alert.set_command(is_a_finding
                          ? fmt::format("iolens explain --since {} --until {}",
                                        format_rfc3339(during.start), format_rfc3339(during.end))
                          : diff_command(rule.event, selection.where, before, during));
}

}  // namespace iolens
