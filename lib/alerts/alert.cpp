#include "lib/alerts/alert.h"

#include <nlohmann/json.hpp>

#include "lib/base/text.h"

namespace iolens {

Span span_of(const Alert& alert) {
    return {absl::FromUnixNanos(alert.since_ns()),
            is_firing(alert) ? absl::InfiniteFuture() : absl::FromUnixNanos(alert.resolved_ns())};
}

std::vector<std::string> values_of(const Alert& alert, std::string_view key) {
    std::vector<std::string> values;
    const auto add = [&](std::string_view name, const std::string& value) {
        if (name == key && !value.empty()) values.push_back(value);
    };
    add("rule", alert.rule());
    add("event", alert.event());
    add("status", is_firing(alert) ? "firing" : "resolved");
    add("host"_label, alert.host());
    add("lock"_label, alert.lock());
    for (const v1::Label& label : alert.labels()) add(label.name(), label.value());
    for (const v1::AlertFinding& finding : alert.findings()) {
        add("cause", finding.cause());
        for (const v1::Label& label : finding.involves()) add(label.name(), label.value());
    }
    return values;
}

nlohmann::ordered_json alert_json(const Alert& alert) {
    using Json = nlohmann::ordered_json;
    const auto time = [](int64_t ns) {
        return ns ? Json(format_rfc3339(absl::FromUnixNanos(ns))) : Json();
    };
    const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
    const auto number = [](bool known, double value) { return known ? Json(value) : Json(); };
    const auto list = [](const auto& values) { return std::vector(values.begin(), values.end()); };

    Json labels = Json::object();
    for (const v1::Label& label : alert.labels()) labels[label.name()] = label.value();
    Json stacks = Json::array();
    for (const v1::GrownStack& stack : alert.stacks())
        stacks.push_back({{"frames", list(stack.frames())},
                          {"before", stack.before()},
                          {"after", stack.after()}});
    Json findings = Json::array();
    for (const v1::AlertFinding& one : alert.findings())
        findings.push_back({{"cause", one.cause()},
                            {"summary", one.summary()},
                            {"advice", one.advice()},
                            {"culprit", one.culprit()}});
    Json slowest = Json::array();
    for (const v1::SlowOperation& one : alert.slowest())
        slowest.push_back({{"event", one.event()},
                           {"what", one.what()},
                           {"start", time(one.start_ns())},
                           {"duration", one.duration_ns()},
                           {"comm", one.comm()},
                           {"tid", one.tid()},
                           {"file", one.file()},
                           {"device", one.device()}});
    return {
        {"id", std::to_string(alert.id())},  // too long for a double
        {"rule", alert.rule()},
        {"state", is_firing(alert) ? "firing" : "resolved"},
        {"host", alert.host()},
        {"event", alert.event()},
        {"labels", labels},
        {"lock", text(alert.lock())},
        {"locks", alert.locks()},
        {"summary", alert.summary()},
        {"since", time(alert.since_ns())},
        {"fired", time(alert.fired_ns())},
        {"resolved", time(alert.resolved_ns())},
        {"statistic", alert.statistic()},
        {"unit", alert.unit()},
        {"before", number(alert.has_before(), alert.before())},
        {"after", alert.after()},
        {"peak", alert.peak()},
        {"threshold", alert.threshold()},
        {"iops_before", number(alert.has_iops_before(), alert.iops_before())},
        {"iops_after", number(alert.has_iops_after(), alert.iops_after())},
        {"device_iops_before", number(alert.has_device_iops_before(), alert.device_iops_before())},
        {"device_iops_after", number(alert.has_device_iops_after(), alert.device_iops_after())},
        {"device_bytes_before",
         number(alert.has_device_bytes_before(), alert.device_bytes_before())},
        {"device_bytes_after", number(alert.has_device_bytes_after(), alert.device_bytes_after())},
        {"holder", text(alert.holder())},
        {"holder_state", text(alert.holder_state())},
        {"holder_stack", list(alert.holder_stack())},
        {"stacks", stacks},
        {"findings", findings},
        {"slowest", slowest},
        {"command", text(alert.command())},
    };
}

}  // namespace iolens
