#include "lib/alerts/alert.h"

#include <nlohmann/json.hpp>

#include "lib/base/text.h"

namespace iolens {

Span span_of(const Alert& alert) {
    return {absl::FromUnixNanos(alert.since_ns()),
            is_firing(alert) ? absl::InfiniteFuture() : absl::FromUnixNanos(alert.resolved_ns())};
}

nlohmann::ordered_json alert_json(const Alert& alert) {
    using Json = nlohmann::ordered_json;
    const auto time = [](int64_t ns) {
        return ns ? Json(format_rfc3339(absl::FromUnixNanos(ns))) : Json();
    };
    const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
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
        findings.push_back(
            {{"cause", one.cause()}, {"summary", one.summary()}, {"advice", one.advice()}});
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
        {"before", alert.has_before() ? Json(alert.before()) : Json()},
        {"after", alert.after()},
        {"peak", alert.peak()},
        {"threshold", alert.threshold()},
        {"iops_before", alert.has_iops_before() ? Json(alert.iops_before()) : Json()},
        {"iops_after", alert.has_iops_after() ? Json(alert.iops_after()) : Json()},
        {"holder", text(alert.holder())},
        {"holder_state", text(alert.holder_state())},
        {"holder_stack", list(alert.holder_stack())},
        {"stacks", stacks},
        {"findings", findings},
        {"command", text(alert.command())},
    };
}

}  // namespace iolens
