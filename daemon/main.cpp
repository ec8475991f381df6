#include <absl/cleanup/cleanup.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "daemon/options.h"
#include "daemon/rpc/backend.h"
#include "daemon/rpc/server.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

Status run(int argc, char** argv) {
    ASSIGN_OR_RETURN(const std::optional<Options> options, parse_options(argc, argv));
    if (!options) return {};
    const sigset_t signals = block_signals({SIGTERM, SIGINT});
    std::signal(SIGPIPE, SIG_IGN);
    spdlog::set_default_logger(spdlog::stderr_logger_mt("iolensd"));
    spdlog::set_level(options->verbose ? spdlog::level::debug : spdlog::level::info);

    ASSIGN_OR_RETURN(const auto collector, Collector::create(options->sources));
    ASSIGN_OR_RETURN(const auto server, Server::bind(options->listen));
    ASSIGN_OR_RETURN(const Collector::Lease standing, collector->lease(options->events));
    for (const auto& [event, reason] : standing.refused)
        if (reason.code() == Code::kInvalidArgument || standing.channels.empty())
            return in_context(event, reason);
    for (const auto& [event, reason] : standing.refused)
        spdlog::warn("{} is off: {}", event, message(reason));

    collector->drain();  // of a time when only some sources were attached

    Timeline timeline;
    DrainLoop drains(
        options->drain_period, options->interval, [&] { return collector->drain(); },
        [&](const Slice& slice) { timeline.add(slice.profile, slice.ends_interval); });

    Backend backend{*collector, standing, drains, timeline, options->interval};
    const absl::Cleanup stop_serving = [&] { server->stop(); };
    RETURN_IF_ERROR(server->start(backend));
    spdlog::info("iolensd {} is listening on {}", IOLENS_VERSION, fmt::join(options->listen, ", "));

    int number = 0;
    sigwait(&signals, &number);
    spdlog::info("stopping");
    drains.stop();
    timeline.close();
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
