#include <fmt/ranges.h>

#include "cli/commands/io.h"
#include "cli/source/private_daemon.h"
#include "iolens/v1/status.pb.h"
#include "lib/base/file.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/profile/codec.h"
#include "lib/query/report.h"

namespace iolens {
namespace {

using Recordings = std::vector<std::unique_ptr<Recording>>;

std::vector<std::string> daemon_flags(const Arguments& arguments) {
    std::vector<std::string> flags;
    if (!arguments.events.empty())
        flags.push_back(fmt::format("--events={}", fmt::join(arguments.events, ",")));
    if (arguments.frequency) flags.push_back(fmt::format("--frequency={}", *arguments.frequency));
    return flags;
}

void wait_for_the_end(const Arguments& arguments, const sigset_t& signals,
                      const Recordings& recordings, std::optional<Process>& workload) {
    const Duration end = monotonic_time() + arguments.duration.value_or(absl::InfiniteDuration());
    while (monotonic_time() < end && std::ranges::any_of(recordings, &Recording::active) &&
           (!workload || workload->running())) {
        const timespec patience = absl::ToTimespec(
            std::clamp(end - monotonic_time(), absl::ZeroDuration(), absl::Milliseconds(200)));
        const int number = sigtimedwait(&signals, nullptr, &patience);
        if (number > 0 && number != SIGCHLD) return;
    }
}

}  // namespace

Status run_record(const Arguments& arguments) {
    const sigset_t signals = block_signals({SIGINT, SIGTERM, SIGHUP, SIGCHLD});
    ASSIGN_OR_RETURN(
        OutputFile file,
        OutputFile::create(arguments.output == "-" ? "/dev/stdout" : arguments.output));

    std::unique_ptr<PrivateDaemon> daemon;
    if (arguments.hosts.empty()) {
        ASSIGN_OR_RETURN(daemon, PrivateDaemon::start(daemon_flags(arguments)));
    }
    std::optional<Process> workload;
    if (!arguments.workload.empty()) {
        ASSIGN_OR_RETURN(
            Process prepared,
            Process::prepare(arguments.workload,
                             {.out = arguments.output == "-" ? STDERR_FILENO : STDOUT_FILENO,
                              .adopts_orphans = true}));
        workload.emplace(std::move(prepared));
    }

    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments, daemon ? daemon->address() : ""));
    const uint32_t tree = workload && !arguments.whole_host ? workload->pid() : 0;
    if (tree && !std::ranges::all_of(arguments.hosts, [](const auto& host) {
            return unix_socket_path(host).has_value();
        }))
        return error(Code::kInvalidArgument,
                     "the command runs here, so another host cannot be narrowed to it: add -a");
    Recordings recordings(hosts.size());
    RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t i) {
        v1::DaemonStatus alive;  // the stream itself can have no deadline
        RETURN_IF_ERROR(client.status(alive));
        for (const std::string& warning : alive.warnings()) note(warning);
        ASSIGN_OR_RETURN(recordings[i],
                         client.record({arguments.events, arguments.report.where}, tree));
        return Status();
    }));
    std::erase(recordings, nullptr);
    if (workload)
        RETURN_IF_ERROR(workload->release());
    else if (!arguments.duration)
        note("recording; press Ctrl-C to stop");
    wait_for_the_end(arguments, signals, recordings, workload);

    Profile profile;
    Status ending;
    for (const auto& recording : recordings) ending.Update(recording->finish(profile));
    if (profile.coverage.spans.empty()) return ending;
    const std::string bytes = to_recording(profile);
    RETURN_IF_ERROR(file.commit(bytes));
    note(fmt::format("wrote {} of profile to {} ({})",
                     format_duration(profile.coverage.extent().length()), arguments.output,
                     format_bytes(static_cast<double>(bytes.size()))));
    for (const Table& table : profile.tables)
        if (const auto cap = describe_cap(table, profile.coverage)) note(*cap);
    RETURN_IF_ERROR(in_context("the recording was cut short", ending));
    if (workload && !workload->running() && workload->wait() != 0)
        return error(Code::kAborted, "{} ended with status {}", arguments.workload.front(),
                     workload->wait());
    return {};
}

}  // namespace iolens
