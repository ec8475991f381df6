#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "lib/manual/manual.h"
#include "lib/query/samples.h"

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

/// Without the "{false}" that CLI11 puts after a flag that turns something off.
class HelpFormatter : public CLI::Formatter {
  public:
    std::string make_option_name(const CLI::Option* option, bool positional) const override {
        return absl::StrReplaceAll(Formatter::make_option_name(option, positional),
                                   {{"{false}", ""}});
    }
};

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
        connection("--tls-ca", arguments.tls.ca,
                   "The authority that signs daemons' certificates ($IOLENS_TLS_CA)")
            ->type_name("FILE");
        connection("--tls-cert", arguments.tls.cert, "Your certificate ($IOLENS_TLS_CERT)")
            ->type_name("FILE");
        connection("--tls-key", arguments.tls.key, "Its private key ($IOLENS_TLS_KEY)")
            ->type_name("FILE");
        command.add_flag("--insecure", arguments.insecure, "Ask HOST:PORT without TLS")
            ->group("Connection");
    }

    Flags& fleet() {
        FleetAddress& fleet = arguments_.fleet;
        add_parsed(command, "--fleet", "URL", "Ask this ClickHouse instead, about all its hosts",
                   parse_fleet_url, [&fleet](std::string url) { fleet.url = std::move(url); })
            ->excludes("--host")
            ->group("Connection");
        command
            .add_option("--fleet-credentials", fleet.credentials,
                        "Its USER:PASSWORD ($IOLENS_FLEET_CREDENTIALS)")
            ->type_name("FILE")
            ->group("Connection");
        command
            .add_option("--fleet-ca", fleet.ca,
                        "The authority that signs its certificate ($IOLENS_FLEET_CA)")
            ->type_name("FILE")
            ->group("Connection");
        return *this;
    }

    Flags& no_fleet() {
        command.add_option("--fleet")->group("")->check(
            [name = command.get_name()](const std::string&) {
                return name + " needs a daemon: name one with --host";
            });
        return *this;
    }

    Flags& format() {
        const auto parse = [](const std::string& text) -> StatusOr<Format> {
            if (text == "text") return Format::kText;
            if (text == "json") return Format::kJson;
            if (text == "csv") return Format::kCsv;
            return error(Code::kInvalidArgument, "'{}' is not text, json or csv", text);
        };
        add_parsed(command, "--format", "text|json|csv", "How to print", parse,
                   [&to = arguments_](Format format) { to.format = format; });
        command.add_flag("!--no-pager", arguments_.pager, "Print to a terminal without the pager");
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
        fleet();
        command
            .add_option("-i,--input", arguments_.input,
                        "Read a file instead: a recording, perf.data, perf script or report text, "
                        "opreport, folded stacks or pprof")
            ->type_name("FILE")
            ->excludes("--host", "--fleet");
        if (command.get_name() != "latency") {
            command
                .add_option(
                    "--debug-dir", arguments_.debug.directories,
                    "Name frames from the binaries and debug files under it; may be repeated")
                ->type_name("DIR")
                ->allow_extra_args(false);
            command.add_flag("--inline,!--no-inline", arguments_.debug.inlined,
                             "Show inlined functions, from debug files");
        }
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
                   [&to = arguments_](Duration period) { to.period = period; })
            ->excludes("--fleet");
        return *this;
    }

    /// Which samples count.
    Flags& samples() {
        ReportSpec& spec = arguments_.report;
        command
            .add_option("-e,--event", spec.event,
                        "The event; by default the first that was measured")
            ->type_name("EVENT");
        where();
        const auto pattern = [](const std::string& text) { return message(check_pattern(text)); };
        command
            .add_option("--focus", spec.focus,
                        "Only stacks with a symbol or shared object that matches")
            ->type_name("REGEX")
            ->check(pattern);
        command.add_option("--ignore", spec.ignore, "No stacks with one that does")
            ->type_name("REGEX")
            ->check(pattern);
        const auto only = [&](const std::string& flag, const std::string& label,
                              const std::string& help) {
            command
                .add_option_function<std::vector<std::string>>(
                    flag,
                    [&spec, label](const std::vector<std::string>& values) {
                        for (const std::string& value : values) spec.only.push_back({label, value});
                    },
                    help)
                ->type_name("A,B")
                ->delimiter(',')
                ->allow_extra_args(false);
        };
        only(command.get_name() == "diff" ? "-C,--comms" : "-c,--comms", "comm",
             "Only these commands' samples");
        only("-d,--dsos", "dso", "Only samples that end in these shared objects");
        only("-S,--symbols", "symbol", "Only samples that end in these functions");
        only("--pid", "pid", "Only these processes' samples");
        command
            .add_option("--max-stack", spec.max_stack,
                        "Only so many frames of each stack, from the leaf")
            ->type_name("N")
            ->check(CLI::Range(1, INT32_MAX).description(""));
        return *this;
    }

    /// What a row is.
    Flags& rows(const std::string& default_keys) {
        add_parsed(command, "-s,--sort", "KEY,KEY",
                   "Group by labels, dso, symbol or layer; by default " + default_keys, parse_keys,
                   [&to = arguments_](std::vector<std::string> keys) {
                       to.report.keys = std::move(keys);
                       to.keys_given = true;
                   });
        command
            .add_option_function<std::string>(
                "--percentage",
                [&to = arguments_](const std::string& kind) {
                    to.report.relative = kind == "relative";
                },
                "Of all samples (default), or of those that --comms and the like leave")
            ->type_name("absolute|relative")
            ->check(CLI::IsMember({"absolute", "relative"}).description(""));
        return samples();
    }

    Flags& tree() {
        ReportSpec& spec = arguments_.report;
        command.add_flag("--children,!--no-children", spec.children,
                         "Add callees' cost to their callers (default)");
        rows("comm,dso,symbol").call_graph();
        // After -g, so that it has the last word, as in perf.
        command
            .add_option_function<double>(
                "--percent-limit",
                [&spec](double least) {
                    spec.percent_limit = spec.call_graph.threshold_percent = least;
                },
                "Leave out rows and branches under this share")
            ->type_name("PERCENT")
            ->check(CLI::Range(0.0, 100.0).description(""));
        return *this;
    }

    Flags& report() {
        tree();
        command.add_flag("-n,--show-nr-samples", arguments_.show_samples,
                         "Add a column of samples");
        command
            .add_option("-t,--field-separator", arguments_.separator,
                        "Put this between columns, and pad none")
            ->type_name("SEP");
        command.add_flag("--stdio")->description("Plain text, which is the default");
        return format();
    }

    Flags& tui() {
        command.add_flag("--tui", arguments_.tui, "Browse it, as in iolens top")
            ->excludes("--stdio", "--format");
        return *this;
    }

    Flags& baseline() {
        Arguments::Baseline& baseline = arguments_.baseline;
        const auto add = [&](const std::string& flag, auto& value, const std::string& type,
                             const std::string& help) {
            return command.add_option(flag, value, help)->type_name(type)->group("Baseline");
        };
        CLI::Option* file = add("--baseline", baseline.input, "FILE", "Compare with a file");
        add("--baseline-since", baseline.since, "TIME", "Or with this time")->excludes(file);
        add("--baseline-until", baseline.until, "TIME", "Its end")->excludes(file);
        add("--baseline-host", baseline.hosts, "ADDR", "Or with this host; may be repeated")
            ->excludes(file)
            ->allow_extra_args(false);
        add_parsed(
            command, "--baseline-where", "LABEL=VALUE",
            "Or with these rows, instead of --where's for that label", parse_condition,
            [&baseline](Condition condition) { baseline.where.push_back(std::move(condition)); })
            ->group("Baseline");
        add("--baseline-event", baseline.event, "EVENT",
            "The baseline's event, if it has another name");
        return *this;
    }

    Flags& diff() {
        command.add_option("FILE", arguments_.files, "The baseline, and what to compare with it")
            ->expected(0, 2);
        add_parsed(command, "-c,--compute", "delta-abs|delta|ratio|per-second|per-io",
                   "How to compare; also wdiff:W1,W2", DiffMethod::parse,
                   [&to = arguments_](DiffMethod method) { to.method = method; });
        return rows("dso,symbol").baseline().format();
    }

    Flags& to_export() {
        command.add_option("--format", arguments_.export_format, "What to write")
            ->type_name("pprof|folded|html")
            ->check(CLI::IsMember({"pprof", "folded", "html"}).description(""))
            ->required();
        command
            .add_option("-o,--output", arguments_.output, "The file; by default standard output")
            ->type_name("FILE");
        return samples().baseline();
    }

    Flags& call_graph() {
        add_parsed(command, "-g,--call-graph", "MODE,PERCENT,ORDER",
                   "graph, fractal, flat, folded or none; the least branch (0.5); caller or callee",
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
            ->type_name("lock|futex")
            ->check(CLI::IsMember({"lock", "futex"}).description(""));
        return call_graph().where().format();
    }

    Flags& alerts() {
        command
            .add_option_function<std::string>(
                "replay", [&to = arguments_](const std::string&) { to.replay = true; },
                "Show what rules would have done with the history")
            ->check(CLI::IsMember({"replay"}).description(""))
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
            ->check(CLI::Range(1, 10000).description(""))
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
        .fleet()
        .format();
    Flags(
        app, arguments, "report", run_report, "Print a profile as perf report would",
        "  iolens report -e cpu --no-children\n"
        "  iolens report -e block --sort device,op --since 1m\n"
        "  iolens report -e block --where device=nvme0n1 --sort comm --since 03:10 --until 03:15\n"
        "  iolens report -e block --host db1:7400 --host db2:7400 --sort host,device\n"
        "  iolens report -e block --fleet https://clickhouse:8443 --sort rack,host --since 1h\n"
        "  iolens report -e cpu --sort layer -g none\n"
        "  perf script | iolens report -i - --focus ext4 --tui")
        .past()
        .report()
        .tui();
    Flags(app, arguments, "explain", run_explain, "Say what is wrong, with the evidence",
          "  iolens explain --since 1m\n"
          "  iolens explain --since 03:10 --until 03:15 --where comm=postgres")
        .past()
        .where()
        .format();
    Flags(app, arguments, "top", run_top, "Browse CPU, I/O, blocked time, locks and alerts, live",
          "  iolens top\n"
          "  iolens top --host db1:7400 --where device=nvme0n1")
        .fleet()
        .tree();
    Flags(app, arguments, "diff", run_diff,
          "Compare two times, hosts or files; by default a time with the one before it",
          "  iolens diff -e cpu --since 10m -c per-io\n"
          "  iolens diff -e lock --sort lock --since 1h --baseline-since 25h --baseline-until 24h\n"
          "  iolens diff -e offcpu --host db1:7400 --baseline-host db2:7400\n"
          "  iolens diff mailing-list.txt today.iolens")
        .past()
        .diff();
    Flags(app, arguments, "export", run_export,
          "Write pprof, folded stacks, or a page with a flame graph",
          "  iolens export -e block --format html -o stall.html --since 03:10 --until 03:15\n"
          "  iolens export -e cpu --format html -o change.html -i after.iolens --baseline "
          "before.iolens\n"
          "  iolens export -e offcpu --format pprof -o offcpu.pb.gz")
        .past()
        .to_export();
    Flags(app, arguments, "watch", run_watch, "Print a report for each interval, as it closes",
          "  iolens watch -e block --sort device,op --interval 1s")
        .fleet()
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
        .no_fleet()
        .alerts();
    Flags(app, arguments, "record", run_record,
          "Write one profile to a file, from --host or a private daemon",
          "  iolens record -o host.iolens --duration 30s\n"
          "  iolens record -o job.iolens -e block -- fio job.fio")
        .no_fleet()
        .record();
}

}  // namespace

StatusOr<Arguments> parse_flags(int argc, char** argv) {
    Arguments arguments;
    // Not CLI11's envname(), with which a command that is not chosen overrides the flag.
    for (const auto& [name, file] : {std::pair("IOLENS_TLS_CA", &arguments.tls.ca),
                                     {"IOLENS_TLS_CERT", &arguments.tls.cert},
                                     {"IOLENS_TLS_KEY", &arguments.tls.key},
                                     {"IOLENS_FLEET_CREDENTIALS", &arguments.fleet.credentials},
                                     {"IOLENS_FLEET_CA", &arguments.fleet.ca}})
        if (const char* value = std::getenv(name)) *file = value;
    CLI::App app("What the storage stack is doing, or was doing.", "iolens");
    app.set_version_flag("--version", "iolens " IOLENS_VERSION);
    app.formatter(std::make_shared<HelpFormatter>());
    app.require_subcommand(0, 1);
    app.footer("Examples:\n  iolens top\n  iolens latency --since 1m\n  iolens report --help");
    add_manual_flag(app, 1);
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
