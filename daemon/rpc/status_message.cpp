#include "daemon/rpc/status_message.h"

#include "lib/base/text.h"

namespace iolens {
namespace {

void describe_history(const HistoryOptions& options, const HistoryState& state,
                      v1::DaemonStatus& status) {
    v1::HistoryStatus& out = *status.mutable_history();
    out.set_directory(options.directory);
    out.set_problem(message(state.health));
    if (state.oldest) out.set_oldest_ns(absl::ToUnixNanos(*state.oldest));
    if (state.durable_until) out.set_durable_until_ns(absl::ToUnixNanos(*state.durable_until));
    out.set_bytes(state.bytes);
    out.set_limit_bytes(options.limit_bytes);
    out.set_backlog(state.backlog);
    out.set_lost_ns(absl::ToInt64Nanoseconds(state.lost));
    if (!state.mishap.empty()) status.add_warnings(state.mishap);
    if (state.damaged)
        status.add_warnings(
            fmt::format("the history has {}: other tiers stand in where they can, and reports show "
                        "the rest as gaps",
                        plural(state.damaged, "damaged profile")));
}

void describe_shipping(const std::string& url, const ShippingState& state, v1::FleetStatus& out) {
    out.set_url(url);
    out.set_problem(message(state.health));
    if (state.shipped_until) out.set_shipped_until_ns(absl::ToUnixNanos(*state.shipped_until));
    out.set_backlog(state.backlog);
}

}  // namespace

void describe_daemon(Backend& backend, v1::DaemonStatus& status) {
    const auto [options, reload_warning] = backend.options.get();
    status.set_version(IOLENS_VERSION);
    status.set_host(backend.collector.host().name);
    status.set_kernel(backend.collector.host().kernel);
    status.set_started_ns(absl::ToUnixNanos(backend.started));
    status.set_interval_ns(absl::ToInt64Nanoseconds(options.interval));
    for (const EventState& state : backend.collector.states()) {
        v1::SourceStatus& source = *status.add_sources();
        source.set_event(state.event);
        source.set_on(state.on);
        source.set_detail(state.detail);
        source.set_runs_one_second_in(state.runs_one_second_in);
        source.mutable_losses()->insert(state.losses.begin(), state.losses.end());
    }
    const StackQuality quality = backend.collector.user_stacks();
    v1::UserStacks& stacks = *status.mutable_user_stacks();
    stacks.set_stacks(quality.stacks);
    stacks.set_whole(quality.whole);
    stacks.set_named(quality.named);
    stacks.set_frames(quality.frames);
    stacks.set_named_frames(quality.named_frames);
    const StackCost cost = backend.collector.stack_cost();
    status.set_stack_cpu_share(cost.share);
    status.set_stack_limit(cost.limit);
    if (const HookCost hooks = backend.collector.hook_cost(); hooks.cap > 0) {
        status.mutable_hook_cap()->set_cap(hooks.cap);
        status.mutable_hook_cap()->set_cpu_share(hooks.share);
    }
    if (backend.history) describe_history(options.history, backend.history->state(), status);
    if (backend.shipper)
        describe_shipping(options.fleet.address.url, backend.shipper->state(),
                          *status.mutable_fleet());
    for (const std::string& warning : backend.collector.warnings()) status.add_warnings(warning);
    for (const std::string& problem : backend.delivery.problems()) status.add_warnings(problem);
    if (backend.certificates)
        for (const std::string& problem : backend.certificates->state().problems())
            status.add_warnings(problem);
    status.set_alerts_firing(backend.alerts.firing().size());
    if (!reload_warning.empty()) status.add_warnings(reload_warning);
}

}  // namespace iolens
