#include "daemon/options.h"

#include <CLI/CLI.hpp>

namespace iolens {
namespace {

void add_duration(CLI::App& app, const std::string& flag, Duration& value, Duration least,
                  Duration most, const std::string& help) {
    const auto parse = [=, &value](const std::string& text) {
        const StatusOr<Duration> parsed = parse_duration(text);
        if (!parsed.ok()) throw CLI::ValidationError(flag, message(parsed.status()));
        if (*parsed < least || *parsed > most)
            throw CLI::ValidationError(flag,
                                       fmt::format("must be from {} to {}", format_duration(least),
                                                   format_duration(most)));
        value = *parsed;
    };
    app.add_option_function<std::string>(flag, parse, help)
        ->type_name("DURATION")
        ->default_str(format_duration(value));
}

}  // namespace

StatusOr<std::optional<Options>> parse_options(int argc, char** argv) {
    Options options;
    CLI::App app("Profiles the storage stack, always, and answers the iolens command.", "iolensd");
    app.set_version_flag("--version", "iolensd " IOLENS_VERSION);
    app.option_defaults()->always_capture_default();
    app.add_option("--listen", options.listen, "Where to answer; may be repeated")
        ->type_name("unix:PATH");
    app.add_option("--events", options.events, "What to measure")->delimiter(',')->type_name("A,B");
    add_duration(app, "--interval", options.interval, absl::Milliseconds(100), absl::Hours(1),
                 "One profile's length");
    add_duration(app, "--drain-period", options.drain_period, absl::Milliseconds(50),
                 absl::Seconds(1), "How often the kernel's tables are emptied");
    app.add_option("--frequency", options.sources.frequency, "CPU samples a second, on each CPU")
        ->check(CLI::Range(1, 10000));
    app.add_option("--stack-rate", options.sources.stack_rate,
                   "Stacks a second for each device and operation")
        ->check(CLI::Range(10, 20000));
    add_duration(app, "--stuck-after", options.sources.stuck_after, absl::Milliseconds(10),
                 absl::Hours(1), "List I/O that is in flight for longer");
    app.add_flag("--all-sleeps", options.sources.all_sleeps, "Let offcpu cover idle sleeps too");
    app.add_flag("!--no-function-hooks", options.sources.function_hooks,
                 "Do without fentry, as where it is refused");
    app.add_flag("-v,--verbose", options.verbose, "Also log libbpf's and the verifier's messages");
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& answered) {
        app.exit(answered);
        return std::nullopt;
    } catch (const CLI::ParseError& mistake) {
        return error(Code::kInvalidArgument, "{} (see iolensd --help)", mistake.what());
    }
    return options;
}

}  // namespace iolens
