#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <absl/strings/str_split.h>

namespace iolens {
namespace {

/// A flag whose value one of our parsers reads. `take` gets the result, once per occurrence.
template <typename Parse, typename Take>
CLI::Option* add_parsed(CLI::App& command, const std::string& flag, const std::string& type,
                        const std::string& help, Parse parse, Take take) {
    const auto read = [=](const CLI::results_t& texts) {
        for (const std::string& text : texts) {
            auto value = parse(text);
            if (!value.ok()) throw CLI::ValidationError(flag, message(value.status()));
            take(*std::move(value));
        }
        return true;
    };
    return command.add_option(flag, read, help)->type_name(type)->take_all();
}

StatusOr<std::vector<std::string>> parse_keys(const std::string& text) {
    std::vector<std::string> keys = absl::StrSplit(text, ',', absl::SkipWhitespace());
    for (std::string& key : keys) {
        ASSIGN_OR_RETURN(key, parse_key(key));
    }
    if (keys.empty()) return error(Code::kInvalidArgument, "needs a key, such as comm or symbol");
    return keys;
}

class Flags {
  public:
    Flags(CLI::App& app, Arguments& arguments, const std::string& name,
          Status (*run)(const Arguments&), const std::string& help, const std::string& examples)
        : command(*app.add_subcommand(name, help)), arguments_(arguments) {
        command.footer("Examples:\n" + examples);
        command.callback([&arguments, run] { arguments.command = run; });
        const auto connection = [&](const std::string& flag, auto& value,
                                    const std::string& about) {
            return command.add_option(flag, value, about)->group("Connection");
        };
        connection("--host", arguments.hosts,
                   "unix:PATH or HOST:PORT; may be repeated; by default the local daemon")
            ->type_name("ADDR")
            ->allow_extra_args(false);
        connection("--tls-ca", arguments.tls.ca, "The authority that signs daemons' certificates")
            ->type_name("FILE")
            ->envname("IOLENS_TLS_CA");
        connection("--tls-cert", arguments.tls.cert, "Your certificate")
            ->type_name("FILE")
            ->envname("IOLENS_TLS_CERT");
        connection("--tls-key", arguments.tls.key, "Its private key")
            ->type_name("FILE")
            ->envname("IOLENS_TLS_KEY");
        command.add_flag("--insecure", arguments.insecure, "Ask HOST:PORT without TLS")
            ->group("Connection");
    }

    Flags& format() {
        const auto parse = [](const std::string& text) -> StatusOr<Format> {
            if (text == "text") return Format::kText;
            if (text == "json") return Format::kJson;
            return error(Code::kInvalidArgument, "'{}' is not text or json", text);
        };
        add_parsed(command, "--format", "text|json", "How to print", parse,
                   [&to = arguments_](Format format) { to.format = format; });
        return *this;
    }

    Flags& where() {
        add_parsed(command, "--where", "LABEL=VALUE", "Only these rows; may be repeated",
                   parse_condition, [&to = arguments_](Condition condition) {
                       to.report.where.push_back(std::move(condition));
                   });
        return *this;
    }

    Flags& past() {
        command.add_option("-i,--input", arguments_.input, "Read a recording instead")
            ->type_name("FILE")
            ->excludes("--host");
        return range("5m before the end");
    }

    Flags& range(const std::string& default_start) {
        command
            .add_option(
                "--since", arguments_.since,
                "15m, 03:12, 2026-12-24 03:12, RFC 3339 or Unix time; by default " + default_start)
            ->type_name("TIME");
        command.add_option("--until", arguments_.until, "The same; by default now")
            ->type_name("TIME");
        return *this;
    }

    Flags& live() {
        add_parsed(command, "--interval", "SECONDS",
                   "Update this often; by default at the daemon's interval", parse_duration,
                   [&to = arguments_](Duration period) { to.period = period; });
        return *this;
    }

    Flags& report() {
        ReportSpec& spec = arguments_.report;
        command
            .add_option("-e,--event", spec.event,
                        "The event; by default the first that was measured")
            ->type_name("EVENT");
        add_parsed(command, "-s,--sort", "KEY,KEY",
                   "Group by labels, dso or symbol; by default comm,dso,symbol", parse_keys,
                   [&spec](std::vector<std::string> keys) { spec.keys = std::move(keys); });
        command.add_flag("--children,!--no-children", spec.children,
                         "Add callees' cost to their callers (default)");

        command.add_flag("--stdio")->description(
            "Accepted as in perf; reports are always plain text");
        return call_graph().where().format();
    }

    Flags& call_graph() {
        add_parsed(command, "-g,--call-graph", "MODE,PERCENT,ORDER",
                   "graph, fractal or none; the least branch (0.5); caller or callee",
                   parse_call_graph,
                   [&to = arguments_](CallGraphOptions options) { to.report.call_graph = options; })
            ->expected(0, 1);
        return *this;
    }

    Flags& locks() {
        command.add_option("NAME", arguments_.lock,
                           "Show this lock's waiters and holders; a part of its name will do");
        command
            .add_option("-e,--event", arguments_.report.event,
                        "Only kernel locks, or only user-space ones")
            ->type_name("EVENT")
            ->check(CLI::IsMember({"lock", "futex"}));
        return call_graph().where().format();
    }

    Flags& alerts() {
        command
            .add_option_function<std::string>(
                "replay", [&to = arguments_](const std::string&) { to.replay = true; },
                "Show what rules would have done with the history")
            ->check(CLI::IsMember({"replay"}))
            ->type_name("");
        command
            .add_option("--rules", arguments_.rules, "The rules to replay; by default the daemon's")
            ->type_name("FILE");
        range("all that are kept, or 1d for a replay");
        command.add_flag("-f,--follow", arguments_.follow, "Print alerts as they fire and resolve")
            ->excludes("--until");
        return format();
    }

    Flags& latency() {
        CLI::Option* heatmap =
            command.add_flag("--heatmap", arguments_.heatmap, "Draw latency against time");
        command
            .add_option("-e,--event", arguments_.report.event,
                        "What the heat map shows; by default block")
            ->type_name("EVENT")
            ->needs(heatmap);
        return where().format();
    }

    Flags& record() {
        command.add_option("-o,--output", arguments_.output, "The file to write")
            ->type_name("FILE")
            ->required();
        command
            .add_option("-e,--event", arguments_.events,
                        "May be repeated; by default all that are on")
            ->type_name("EVENT")
            ->delimiter(',')
            ->allow_extra_args(false);
        command.add_flag("-a,--all-cpus", arguments_.whole_host,
                         "The whole host, not only COMMAND and its descendants");
        command.add_flag("-g")->description("Accepted as in perf; stacks are always recorded");
        command.add_option("-F,--freq", arguments_.frequency, "CPU samples a second")
            ->type_name("HZ")
            ->check(CLI::Range(1, 10000))
            ->excludes("--host");
        add_parsed(command, "--duration", "DURATION", "Stop after this long", parse_duration,
                   [&to = arguments_](Duration duration) { to.duration = duration; });
        command.add_option("COMMAND", arguments_.workload, "To run and record; put -- before it");
        return where();
    }

    CLI::App& command;

  private:
    Arguments& arguments_;
};

void add_commands(CLI::App& app, Arguments& arguments) {
    Flags(app, arguments, "status", run_status,
          "Show what the daemon measures, and what it has lost", "  iolens status")
        .format();
    Flags(
        app, arguments, "report", run_report, "Print a profile as perf report would",
        "  iolens report -e cpu --no-children\n"
        "  iolens report -e block --sort device,op --since 1m\n"
        "  iolens report -e block --where device=nvme0n1 --sort comm --since 03:10 --until 03:15\n"
        "  iolens report -e block --host db1:7400 --host db2:7400 --sort host,device")
        .past()
        .report();
    Flags(app, arguments, "watch", run_watch, "Print a report for each interval, as it closes",
          "  iolens watch -e block --sort device,op --interval 1s")
        .live()
        .report();
    Flags(app, arguments, "latency", run_latency,
          "Show each device's latency, where the time went, and stuck requests",
          "  iolens latency --since 1m\n"
          "  iolens latency --heatmap --where device=nvme0n1 --where op=read")
        .past()
        .latency();
    Flags(app, arguments, "locks", run_locks,
          "Rank the contended locks, or show one's waiters and holders",
          "  iolens locks --since 1m\n"
          "  iolens locks i_rwsem -g graph,5")
        .past()
        .locks();
    Flags(app, arguments, "alerts", run_alerts,
          "List alerts with their evidence, follow them, or try rules on the history",
          "  iolens alerts --since 1d\n"
          "  iolens alerts --follow --format json\n"
          "  iolens alerts replay --since 7d --rules new-rules.toml")
        .alerts();
    Flags(app, arguments, "record", run_record,
          "Write one profile to a file, from --host or a private daemon",
          "  iolens record -o host.iolens --duration 30s\n"
          "  iolens record -o job.iolens -e block -- fio job.fio")
        .record();
}

}  // namespace

StatusOr<Arguments> parse_flags(int argc, char** argv) {
    Arguments arguments;
    CLI::App app("What the storage stack is doing, or was doing.", "iolens");
    app.set_version_flag("--version", "iolens " IOLENS_VERSION);
    app.require_subcommand(0, 1);
    add_commands(app, arguments);

    char** const dashes = std::find(argv + 1, argv + argc, std::string_view("--"));
    if (dashes != argv + argc) arguments.workload.assign(dashes + 1, argv + argc);
    try {
        app.parse(static_cast<int>(dashes - argv), argv);
    } catch (const CLI::Success& answered) {
        app.exit(answered);
        return Arguments{};
    } catch (const CLI::ParseError& mistake) {
        const auto chosen = app.get_subcommands();
        return error(Code::kInvalidArgument, "{} (see iolens {}--help)", mistake.what(),
                     chosen.empty() ? "" : chosen.front()->get_name() + " ");
    }
    if (!arguments.command)
        return error(Code::kInvalidArgument,
                     "a command is needed, such as status or report (see iolens --help)");
    if (!arguments.workload.empty() && arguments.command != run_record)
        return error(Code::kInvalidArgument, "only record runs a command after --");
    return arguments;
}

}  // namespace iolens
