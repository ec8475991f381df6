#include <fmt/ranges.h>

#include "cli/commands/io.h"
#include "cli/source/private_daemon.h"
#include "lib/base/file.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

std::vector<std::string> daemon_flags(const Arguments& arguments) {
    std::vector<std::string> flags;
    if (!arguments.events.empty())
        flags.push_back(fmt::format("--events={}", fmt::join(arguments.events, ",")));
    if (arguments.frequency) flags.push_back(fmt::format("--frequency={}", *arguments.frequency));
    return flags;
}

void wait_for_the_end(const Arguments& arguments, const sigset_t& signals,
                      const Recording& recording, std::optional<Process>& workload) {
    const Duration end = monotonic_time() + arguments.duration.value_or(absl::InfiniteDuration());
    while (monotonic_time() < end && recording.active() && (!workload || workload->running())) {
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
    if (arguments.host.empty()) {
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

    DaemonClient client(daemon ? daemon->address() : arguments.host);
    const uint32_t tree = workload && !arguments.whole_host ? workload->pid() : 0;
    ASSIGN_OR_RETURN(const auto recording,
                     client.record({arguments.events, arguments.report.where}, tree));
    if (workload)
        RETURN_IF_ERROR(workload->release());
    else if (!arguments.duration)
        note("recording; press Ctrl-C to stop");
    wait_for_the_end(arguments, signals, *recording, workload);

    Profile profile;
    const Status ending = recording->finish(profile);
    if (profile.coverage.spans.empty()) return ending;
    const std::string bytes = to_recording(profile);
    RETURN_IF_ERROR(file.commit(bytes));
    note(fmt::format("wrote {} of profile to {} ({})",
                     format_duration(profile.coverage.extent().length()), arguments.output,
                     format_bytes(static_cast<double>(bytes.size()))));
    RETURN_IF_ERROR(in_context("the recording was cut short", ending));
    if (workload && !workload->running() && workload->wait() != 0)
        return error(Code::kAborted, "{} ended with status {}", arguments.workload.front(),
                     workload->wait());
    return {};
}

}  // namespace iolens
