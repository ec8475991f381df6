#include "cli/shared/browse.h"

#include <unistd.h>

#include "cli/render/time_chart_text.h"
#include "cli/tui/terminal.h"

namespace iolens {
namespace {

/// Warnings must not be written over the screen.
struct Notes {
    std::mutex mutex;
    std::string last;
};

/// Of the hosts that answer.
std::vector<Alert> alerts_until(Hosts& hosts, int64_t until) {
    std::vector<Alert> alerts;
    std::mutex mutex;
    const auto keep = [&](const Alert& alert) {
        const std::scoped_lock lock(mutex);
        alerts.push_back(alert);
        return Status();
    };
    hosts
        .ask_each([&](const DaemonClient& client, size_t) {
            return client.alerts({0, until}, nullptr, keep);
        })
        .IgnoreError();
    return alerts;
}

StatusOr<Snapshot> fetch(Hosts& hosts, Notes& notes, const Request& request) {
    Snapshot snapshot;
    ASSIGN_OR_RETURN(Profile profile, hosts.query(request.selection, request.range));
    snapshot.profile = std::make_shared<const Profile>(std::move(profile));
    if (request.chart) {
        ASSIGN_OR_RETURN(auto steps,
                         hosts.query_steps({{"wall"_table}}, *request.chart, kChartColumns));
        snapshot.steps = std::make_shared<const std::vector<Profile>>(std::move(steps));
    }
    if (request.baselines) snapshot.baselines = load_lock_baselines(hosts);
    if (request.alerts) snapshot.alerts = alerts_until(hosts, request.range.until);
    const std::scoped_lock lock(notes.mutex);
    snapshot.note = std::exchange(notes.last, "");
    return snapshot;
}

/// A fleet changes once a minute, so it is browsed on a fixed range.
Status browse_fleet(const ProfileSource& source, const ReportOptions& report, TimeRange range) {
    ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source.fleet));
    ASSIGN_OR_RETURN(const std::vector<Condition> hosts,
                     conditions_on_hosts(source, report.spec.where));
    ASSIGN_OR_RETURN(const Profile first,
                     fleet.query({{"block"_table, "lock"_table}, hosts, {"host"_label}}, range));
    if (first.coverage.spans.empty())
        return error(Code::kNotFound, "neither block nor lock was measured in that time");
    return run_terminal(
        Browser::of_daemons(report.spec, report.keys_given, first.coverage.extent()),
        [fleet, hosts](Request request) -> StatusOr<Snapshot> {
            request.selection.where = hosts;
            ASSIGN_OR_RETURN(Profile profile, fleet.query(request.selection, request.range));
            Snapshot snapshot{std::make_shared<const Profile>(std::move(profile))};
            if (request.chart) {
                ASSIGN_OR_RETURN(auto steps, fleet.query_steps(request.selection, *request.chart,
                                                               kChartColumns));
                snapshot.steps = std::make_shared<const std::vector<Profile>>(std::move(steps));
            }
            if (request.alerts)
                snapshot.note = "a fleet store has no alerts: ask a daemon, or Alertmanager";
            return snapshot;
        });
}

}  // namespace

Status browse(const ProfileSource& source, const ReportOptions& report, bool live) {
    if (!isatty(STDOUT_FILENO))
        return error(Code::kInvalidArgument,
                     "that needs a terminal: for a pipe, use iolens report or iolens watch");
    ASSIGN_OR_RETURN(const TimeRange range, time_range(source));
    if (source.input.empty() && (source.debug.inlined || !source.debug.directories.empty()))
        return error(
            Code::kInvalidArgument,
            "with --tui, --debug-dir and --inline need a recording: make one with iolens record");
    if (source.asks_fleet()) return browse_fleet(source, report, range);
    if (!source.input.empty()) {
        ASSIGN_OR_RETURN(Profile loaded, load_profile(source, {}));
        const auto profile = std::make_shared<const Profile>(std::move(loaded));
        RETURN_IF_ERROR(make_report(*profile, report.spec_for(*profile).without_graphs()).status());
        return run_terminal(
            Browser::of_file(report.spec, report.keys_given, source.input, *profile),
            [profile](const Request&) { return Snapshot{profile}; });
    }

    const auto notes = std::make_shared<Notes>();
    ASSIGN_OR_RETURN(Hosts connected,
                     connect(source, default_host(), [notes](std::string_view text) {
                         const std::scoped_lock lock(notes->mutex);
                         notes->last = text;
                     }));
    // A daemon that was never there may be a typing mistake, and is no reason to take the screen.
    const auto hosts = std::make_shared<Hosts>(std::move(connected));
    ASSIGN_OR_RETURN(const Profile first, hosts->query({.events = report.spec.selection().events,
                                                        .keys = {"host"_label}},
                                                       live ? TimeRange{-1'000'000'000} : range));
    std::optional<Span> fixed;
    if (!live) {
        if (first.coverage.spans.empty())
            return error(Code::kNotFound, "nothing was measured in that time");
        fixed = first.coverage.extent();
    }
    return run_terminal(
        Browser::of_daemons(report.spec, report.keys_given, fixed),
        [hosts, notes](const Request& request) { return fetch(*hosts, *notes, request); });
}

}  // namespace iolens
