#include "cli/render/alerts_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

constexpr size_t kShownInFull = 5;
constexpr size_t kFramesOfAlert = 8;

std::string chain(const auto& frames) {
    return describe_frames({frames.begin(), frames.end()}, kFramesOfAlert);
}

/// From the last frame that it shares with the alert's other stacks.
std::string where_it_differs(const v1::GrownStack& stack, const Alert& alert) {
    ptrdiff_t shared = 0;
    for (const v1::GrownStack& other : alert.stacks())
        if (&other != &stack)
            shared = std::max(shared, std::ranges::mismatch(stack.frames(), other.frames()).in1 -
                                          stack.frames().begin());
    if (shared < 3) return chain(stack.frames());
    return "... < " +
           chain(std::ranges::subrange(stack.frames().begin() + shared - 1, stack.frames().end()));
}

std::string lasted(const Alert& alert) {
    return is_firing(alert) ? "-" : format_duration(span_of(alert).length());
}

std::string describe_device_load(const Alert& alert) {
    // By half, and by more than a trickle.
    const bool grew = alert.device_iops_after() > 1.5 * alert.device_iops_before() + 10 ||
                      alert.device_bytes_after() > 1.5 * alert.device_bytes_before() + 1e6;
    return fmt::format(
        "The device did {} IOPS and {}/s before, {} and {}/s then: it {}",
        format_rate(alert.device_iops_before()), format_bytes(alert.device_bytes_before()),
        format_rate(alert.device_iops_after()), format_bytes(alert.device_bytes_after()),
        grew ? "grew too" : "did not grow");
}

}  // namespace

std::string alert_text(const Alert& alert) {
    std::string text;
    const auto line = [&](std::string_view title, const std::string& value) {
        text += fmt::format("  {:<8} {}\n", title, printable(value));
    };
    const auto value = [&](double number) { return format_value(number, alert.unit()); };
    const Span span = span_of(alert);
    text = printable(fmt::format("{} {} on {}: {}", is_firing(alert) ? "FIRING" : "Resolved",
                                 alert.rule(), alert.host(), alert.summary())) +
           '\n';
    for (const v1::AlertFinding& finding : alert.findings()) {
        const bool first = &finding == &alert.findings(0);
        line(first ? "Finding" : "", finding.summary() == alert.summary()
                                         ? finding.cause()
                                         : finding.cause() + ": " + finding.summary());
        if (first && !finding.culprit().empty()) line("Culprit", finding.culprit());
        if (first) line("Try", finding.advice());
    }
    line("Since", format_time_and_zone(span.start) +
                      (is_firing(alert)
                           ? ""
                           : fmt::format(", until {} ({})", format_time(span.end), lasted(alert))));
    if (alert.threshold() > 0) line("Limit", value(alert.threshold()));
    if (!is_firing(alert)) line("Peak", value(alert.peak()));
    if (alert.has_device_iops_before() && alert.has_device_iops_after())
        line("I/O rate", describe_device_load(alert));
    else if (alert.has_iops_before() && alert.has_iops_after())
        line("I/O rate",
             fmt::format("{} a second before and {} then, on the whole host",
                         format_rate(alert.iops_before()), format_rate(alert.iops_after())));
    if (!alert.holder().empty())
        line("Holder", alert.holder() + (alert.holder_stack().empty()
                                             ? ""
                                             : fmt::format(", {} in {}", alert.holder_state(),
                                                           chain(alert.holder_stack()))));
    const std::string unit = alert.unit().starts_with("ns") || alert.statistic() == "total"
                                 ? alert.unit().substr(0, alert.unit().find('/')) + "/s"
                                 : "";
    for (const v1::GrownStack& stack : alert.stacks())
        line(&stack == &alert.stacks(0) ? "Grew" : "",
             (unit.empty() ? ""
                           : fmt::format("{} to {}  ", format_value(stack.before(), unit),
                                         format_value(stack.after(), unit))) +
                 where_it_differs(stack, alert));
    for (const v1::SlowOperation& one : alert.slowest()) {
        std::string about = fmt::format("{} {}{}", time_of(one.duration_ns()), one.what(),
                                        one.event() == "wall"_event ? " wait" : "");
        for (const auto& [word, name] :
             {std::pair(" of ", one.file()), {" on ", one.device()}, {" by ", one.comm()}})
            if (!name.empty()) about += word + name;
        line(&one == &alert.slowest(0) ? "Slowest" : "", about);
    }
    line("See", alert.command());
    return text;
}

void sort_alerts(std::vector<Alert>& alerts) {
    std::ranges::sort(alerts, std::greater{}, [](const Alert& alert) {
        return std::tuple(is_firing(alert), alert.since_ns(), alert.id());
    });
}

Columns alert_columns(const std::vector<Alert>& alerts, bool with_summaries) {
    Columns table({{"State"},
                   {"Since"},
                   {"Lasted", Columns::Align::kRight},
                   {"Host"},
                   {"Rule"},
                   {with_summaries ? "What" : ""}});
    for (const Alert& alert : alerts)
        table.add({is_firing(alert) ? "firing" : "resolved", format_time(span_of(alert).start),
                   lasted(alert), alert.host(), alert.rule(),
                   with_summaries ? alert.summary() : ""});
    return table;
}

std::string alerts_text(const std::vector<Alert>& alerts, bool replayed, bool in_full) {
    if (alerts.empty()) return replayed ? "No alert would have fired.\n" : "No alerts.\n";
    std::string text =
        (replayed ? "# A replay: nothing was sent or stored\n" : "") + alert_columns(alerts).text();
    size_t shown = 0;
    for (const Alert& alert : alerts)
        if (in_full || alerts.size() == 1 || (is_firing(alert) && shown < kShownInFull)) {
            text += '\n' + alert_text(alert);
            ++shown;
        }
    if (shown < alerts.size())
        text +=
            "\nFor the evidence of each, add --verbose; --where, --since and --until choose among "
            "them.\n";
    return text;
}

}  // namespace iolens
