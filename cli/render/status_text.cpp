#include "cli/render/status_text.h"

#include "cli/render/columns.h"
#include "cli/render/phrases.h"
#include "iolens/v1/status.pb.h"
#include "lib/base/text.h"

namespace iolens {

namespace {

std::string history_text(const v1::DaemonStatus& status) {
    if (!status.has_history()) return "No history is kept\n";
    const v1::HistoryStatus& history = status.history();
    std::string text = fmt::format("History in {}: {} of {}", printable(history.directory()),
                                   format_bytes(static_cast<double>(history.bytes())),
                                   format_bytes(static_cast<double>(history.limit_bytes())));
    if (history.durable_until_ns())
        text += fmt::format(", from {}, durable until {}",
                            format_time(absl::FromUnixNanos(history.oldest_ns())),
                            format_time(absl::FromUnixNanos(history.durable_until_ns())));
    if (!history.problem().empty())
        text += fmt::format("\nHistory is NOT being written, and {} intervals wait in memory: {}",
                            history.backlog(), printable(history.problem()));
    if (history.lost_ns())
        text += fmt::format("\n{} of history was lost while the disk was away",
                            format_duration(absl::Nanoseconds(history.lost_ns())));
    return text + '\n';
}

std::string shipping_text(const v1::FleetStatus& fleet) {
    std::string text = "Fleet store " + printable(fleet.url()) + ": ";
    text += fleet.shipped_until_ns()
                ? "shipped until " + format_time(absl::FromUnixNanos(fleet.shipped_until_ns()))
                : "nothing is known to be shipped";
    if (!fleet.problem().empty())
        text += fmt::format("\nProfiles are NOT being shipped, and {} wait in the history: {}",
                            fleet.backlog(), printable(fleet.problem()));
    else if (fleet.backlog())
        text += fmt::format(", and {} wait", fleet.backlog());
    return text + '\n';
}

std::string state_text(const v1::SourceStatus& source) {
    if (source.runs_one_second_in() > 1)
        return fmt::format("1 s in {}", source.runs_one_second_in());
    return source.on() ? "on" : "off";
}

std::string cap_text(const v1::HookCap& hooks) {
    const bool over = hooks.cpu_share() > hooks.cap();
    return fmt::format("All hooks lately took {:.3g}%, {} the --hook-cap of {:g}%{}\n",
                       100 * hooks.cpu_share(), over ? "OVER" : "under", 100 * hooks.cap(),
                       over ? ". cpu, block and wall never rest: if this lasts, raise it" : "");
}

}  // namespace

std::string fleet_text(const std::vector<FleetHost>& hosts) {
    Columns table({{"Host"}, {"Kernel"}, {"Shipped until"}});
    for (const auto& [host, until] : hosts)
        table.add({host.name, host.kernel, format_time_and_zone(until)});
    return fmt::format("# Hosts that have shipped in the last day: {}\n", hosts.size()) +
           (hosts.empty() ? "" : table.text());
}

std::string status_text(const v1::DaemonStatus& status) {
    std::string text = printable(fmt::format("iolensd {} on {}, kernel {}", status.version(),
                                             status.host(), status.kernel()));
    text += fmt::format("\nRunning since {}, one profile every {}\n",
                        format_time_and_zone(absl::FromUnixNanos(status.started_ns())),
                        format_duration(absl::Nanoseconds(status.interval_ns())));

    text += history_text(status);
    if (status.has_fleet()) text += shipping_text(status.fleet());
    if (status.alerts_firing())
        text += fmt::format("Alerts firing: {} (iolens alerts)\n", status.alerts_firing());
    text += '\n';

    Columns sources({{"Event"}, {"State"}, {"Losses"}, {"Detail"}});
    for (const v1::SourceStatus& source : status.sources())
        sources.add(
            {source.event(), state_text(source),
             source.on() ? describe_losses({source.losses().begin(), source.losses().end()}) : "-",
             source.detail()});
    text += sources.text();
    text += fmt::format("\nStacks take {:.2f}% of the host's CPU", 100 * status.stack_cpu_share());
    if (status.stack_limit())
        text += fmt::format(", and are thinned to {} a second for each source (--stack-budget)",
                            status.stack_limit());
    text += '\n';
    if (status.has_hook_cap()) text += cap_text(status.hook_cap());
    if (status.user_stacks().stacks())
        text += describe_stacks(quality_of(status.user_stacks())) + '\n';
    if (!status.warnings().empty()) text += '\n';
    for (const std::string& warning : status.warnings())
        text += "Warning: " + printable(warning) + '\n';
    return text;
}

}  // namespace iolens
