#include "cli/commands/commands.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"
#include "cli/source/private_daemon.h"
#include "iolens/v1/status.pb.h"
#include "lib/base/file.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

using Recordings = std::vector<std::unique_ptr<Recording>>;

class RecordCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_daemons(flags);
        flags.add("-o,--output", "FILE", "The file to write", output_).required();
        flags.add("-e,--event", "EVENT", "May be repeated; by default all that are on", events_)
            .split_at_commas();
        flags.toggle("-a,--all-cpus", "The whole host, not only COMMAND and its descendants",
                     whole_host_);
        flags.accept("-g", "Accepted as in perf; stacks are always recorded");
        flags.add("-F,--freq", "HZ", "CPU samples a second", frequency_)
            .from_to(1, 10000)
            .excludes("--host");
        flags.toggle("!--no-names", "Keep no file's name and no process's title", names_)
            .excludes("--host");
        flags.parsed("--duration", "DURATION", "Stop after this long", parse_duration, duration_);
        flags.add("COMMAND", "", "To run and record; put -- before it", program_);
        declare_where(flags, where_);
    }

    Status take_program(const std::vector<std::string>& words) override {
        if (program_.empty()) program_ = words;
        return {};
    }

    Status run() override {
        const sigset_t signals = block_signals({SIGINT, SIGTERM, SIGHUP, SIGCHLD});
        ASSIGN_OR_RETURN(OutputFile file,
                         OutputFile::create(output_ == "-" ? "/dev/stdout" : output_));

        std::unique_ptr<PrivateDaemon> daemon;
        if (source_.hosts.empty()) {
            ASSIGN_OR_RETURN(daemon, PrivateDaemon::start(daemon_flags()));
        }
        std::optional<Process> workload;
        if (!program_.empty()) {
            ASSIGN_OR_RETURN(
                Process prepared,
                Process::prepare(program_, {.out = output_ == "-" ? STDERR_FILENO : STDOUT_FILENO,
                                            .adopts_orphans = true}));
            workload.emplace(std::move(prepared));
        }

        ASSIGN_OR_RETURN(Hosts hosts, connect(source_, daemon ? daemon->address() : ""));
        const uint32_t tree = workload && !whole_host_ ? workload->pid() : 0;
        if (tree && !std::ranges::all_of(source_.hosts, [](const auto& host) {
                return unix_socket_path(host).has_value();
            }))
            return error(Code::kInvalidArgument,
                         "the command runs here, so another host cannot be narrowed to it: add -a");
        Recordings recordings(hosts.size());
        RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t i) {
            v1::DaemonStatus alive;  // the stream itself can have no deadline
            RETURN_IF_ERROR(client.status(alive));
            for (const std::string& warning : alive.warnings()) note(warning);
            ASSIGN_OR_RETURN(recordings[i], client.record({events_, where_}, tree));
            return Status();
        }));
        std::erase(recordings, nullptr);
        if (workload)
            RETURN_IF_ERROR(workload->release());
        else if (!duration_)
            note("recording; press Ctrl-C to stop");
        wait_for_the_end(signals, recordings, workload);

        Profile profile;
        Status ending;
        for (const auto& recording : recordings) ending.Update(recording->finish(profile));
        if (profile.coverage.spans.empty()) return ending;
        const std::string bytes = to_recording(profile);
        RETURN_IF_ERROR(file.commit(bytes));
        note(fmt::format("wrote {} of profile to {} ({})",
                         format_duration(profile.coverage.extent().length()), output_,
                         format_bytes(static_cast<double>(bytes.size()))));
        for (const Table& table : profile.tables)
            if (const auto cap = describe_cap(table, profile.coverage)) note(*cap);
        RETURN_IF_ERROR(in_context("the recording was cut short", ending));
        if (workload && !workload->running() && workload->wait() != 0)
            return error(Code::kAborted, "{} ended with status {}", program_.front(),
                         workload->wait());
        return {};
    }

  private:
    std::vector<std::string> daemon_flags() const {
        std::vector<std::string> flags;
        if (!events_.empty()) flags.push_back(fmt::format("--events={}", fmt::join(events_, ",")));
        if (frequency_) flags.push_back(fmt::format("--frequency={}", *frequency_));
        if (!names_) flags.emplace_back("--no-names");
        return flags;
    }

    void wait_for_the_end(const sigset_t& signals, const Recordings& recordings,
                          std::optional<Process>& workload) const {
        const Duration end = monotonic_time() + duration_.value_or(absl::InfiniteDuration());
        while (monotonic_time() < end && std::ranges::any_of(recordings, &Recording::active) &&
               (!workload || workload->running())) {
            const timespec patience = absl::ToTimespec(
                std::clamp(end - monotonic_time(), absl::ZeroDuration(), absl::Milliseconds(200)));
            const int number = sigtimedwait(&signals, nullptr, &patience);
            if (number > 0 && number != SIGCHLD) return;
        }
    }

    ProfileSource source_;
    std::string output_;
    std::vector<std::string> events_;
    bool whole_host_ = false;
    bool names_ = true;
    std::optional<uint32_t> frequency_;
    std::optional<Duration> duration_;
    std::vector<std::string> program_;
    std::vector<Condition> where_;
};

}  // namespace

const CommandSpec kRecordCommand{"record",
                                 "Write one profile to a file, from --host or a private daemon",
                                 "  iolens record -o host.iolens --duration 30s\n"
                                 "  iolens record -o job.iolens -e block -- fio job.fio",
                                 make_command<RecordCommand>};

}  // namespace iolens
