#include <malloc.h>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "daemon/config/command_line.h"
#include "daemon/daemon.h"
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
        fmt::print(stderr, "iolensd: the config is valid\n");
        return {};
    }

    const sigset_t signals = block_signals({SIGTERM, SIGINT, SIGHUP});
    std::signal(SIGPIPE, SIG_IGN);
    ASSIGN_OR_RETURN(const auto daemon, Daemon::start(options));
    constexpr timespec kTrimPeriod{.tv_sec = 30};
    for (int number = 0; number != SIGTERM && number != SIGINT;) {
        number = sigtimedwait(&signals, nullptr, &kTrimPeriod);
        if (number == SIGHUP) daemon->reload(line->load());
        malloc_trim(0);  // or each thread's arena keeps the room of its largest query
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
