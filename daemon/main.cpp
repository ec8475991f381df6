#include <malloc.h>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "daemon/config/command_line.h"
#include "daemon/daemon.h"
#include "daemon/kernel/named_events.h"
#include "daemon/kernel/privileges.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

Status run(int argc, char** argv) {
    ASSIGN_OR_RETURN(const std::optional<CommandLine> line, CommandLine::parse(argc, argv));
    if (!line) return {};
    spdlog::set_default_logger(spdlog::stderr_logger_mt("iolensd"));
    ASSIGN_OR_RETURN(const Options options, line->load());
    if (line->check_only) {
        RETURN_IF_ERROR(check_event_names(options.events));
        ASSIGN_OR_RETURN(const std::vector<std::string> warnings, check_files(options));
        for (const std::string& warning : warnings)
            fmt::print(stderr, "iolensd: warning: {}\n", printable(warning));
        fmt::print(stderr, "iolensd: the config is valid\n");
        return {};
    }

    const sigset_t signals = block_signals({SIGTERM, SIGINT, SIGHUP});
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    mallopt(M_ARENA_MAX, 1);  // malloc_trim() leaves the free end of any other
    ASSIGN_OR_RETURN(const auto daemon, Daemon::start(options));
    constexpr timespec kTick{.tv_sec = 2};
    constexpr unsigned kTicksPerTrim = 15;
    unsigned ticks = 0;
    for (int number = 0; number != SIGTERM && number != SIGINT;) {
        daemon->check_health();
        number = sigtimedwait(&signals, nullptr, &kTick);
        if (number == SIGHUP) daemon->reload(line->load());
        // Or the heap keeps the room of its largest query.
        if (number > 0 || ++ticks % kTicksPerTrim == 0) malloc_trim(0);
    }
    spdlog::info("stopping");
    return {};
}

}  // namespace
}  // namespace iolens

int main(int argc, char** argv) {
    const iolens::Status status = iolens::run(argc, argv);
    if (!status.ok())
        fmt::print(stderr, "iolensd: {}\n", iolens::printable(iolens::message(status)));
    return iolens::exit_code(status);
}
