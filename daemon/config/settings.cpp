#include "daemon/config/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

namespace iolens {
namespace {

using Kind = Setting::Kind;
using Values = Setting::Values;

/// A setting whose text `parse` reads into the field that `field` picks.
Setting value(std::string name, std::string placeholder, std::string help, auto field, auto parse) {
    return {std::move(name), Kind::kValue, std::move(placeholder), std::move(help),
            [=](const Values& values, Options& options) -> Status {
                ASSIGN_OR_RETURN(field(options), parse(values.back()));
                return {};
            }};
}

Setting list(std::string name, std::string placeholder, std::string help, auto field, auto check) {
    return {std::move(name), Kind::kList, std::move(placeholder), std::move(help),
            [=](const Values& values, Options& options) -> Status {
                for (const std::string& one : values) RETURN_IF_ERROR(check(one));
                field(options) = values;
                return {};
            }};
}

/// `when_on` is what the field becomes when the switch is given.
Setting toggle(std::string name, std::string help, auto field, bool when_on = true) {
    return {std::move(name), Kind::kSwitch, "", std::move(help),
            [=](const Values& values, Options& options) -> Status {
                bool on = false;
                if (!absl::SimpleAtob(values.back(), &on))
                    return error(Code::kInvalidArgument, "'{}' is not true or false",
                                 values.back());
                field(options) = on == when_on;
                return {};
            }};
}

StatusOr<std::string> any_text(const std::string& text) {
    if (text.empty()) return error(Code::kInvalidArgument, "it is empty");
    return text;
}

auto duration_from(Duration least, Duration most) {
    return [=](const std::string& text) -> StatusOr<Duration> {
        ASSIGN_OR_RETURN(const Duration duration, parse_duration(text));
        if (duration >= least && duration <= most) return duration;
        return error(Code::kInvalidArgument, "{} is not from {} to {}", text,
                     format_duration(least), format_duration(most));
    };
}

auto number_from(uint32_t least, uint32_t most) {
    return [=](const std::string& text) -> StatusOr<uint32_t> {
        if (uint32_t number = 0;
            absl::SimpleAtoi(text, &number) && number >= least && number <= most)
            return number;
        return error(Code::kInvalidArgument, "'{}' is not a whole number from {} to {}", text,
                     least, most);
    };
}

StatusOr<double> percentage(const std::string& text) {
    // Without its sign, 0.01 could mean one percent.
    if (double percent = 0; text.ends_with('%') &&
                            absl::SimpleAtod(text.substr(0, text.size() - 1), &percent) &&
                            percent > 0 && percent <= 100)
        return percent / 100;
    return error(Code::kInvalidArgument,
                 "'{}' is not a percentage such as 0.5%, above 0% and up to 100%", text);
}

StatusOr<double> percentage_or_none(const std::string& text) {
    return text == "none" ? 0 : percentage(text);
}

StatusOr<int64_t> history_size(const std::string& text) {
    static const std::map<std::string, double> units = {
        {"", 1},       {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},
        {"m", 0x1p20}, {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30},   {"gib", 0x1p30},
        {"gb", 1e9},   {"t", 0x1p40},   {"tib", 0x1p40}, {"tb", 1e12}};
    const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
    const auto unit = units.find(absl::AsciiStrToLower(text.substr(digits)));
    double number = 0;
    if (unit == units.end() || !absl::SimpleAtod(text.substr(0, digits), &number))
        return error(Code::kInvalidArgument, "'{}' is not a size such as 500MiB or 2GiB", text);
    const double bytes = number * unit->second;
    if (bytes < HistoryOptions::kLeastLimit || bytes > 0x1p39)
        return error(Code::kInvalidArgument, "{} is not from 16 MiB to 512 GiB", text);
    return static_cast<int64_t>(bytes);
}

Status check_url(const std::string& text) {
    return Url::parse(text).status();
}

StatusOr<std::string> host_and_port(const std::string& text) {
    if (unix_socket_path(text) || text.find('/') != std::string::npos || !check_address(text).ok())
        return error(Code::kInvalidArgument, "'{}' is not HOST:PORT", text);
    return text;
}

Status check_principal(const std::string& name) {
    for (const std::string_view kind : {"user:", "group:", "cert:"})
        if (name == "*" || (name.starts_with(kind) && name != kind)) return {};
    return error(Code::kInvalidArgument, "'{}' is not *, user:NAME, group:NAME or cert:NAME", name);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a path of members.
#define FIELD(member) [](Options& options) -> auto& { return options.member; }

const std::vector<Setting>& settings() {
    static const std::vector<Setting> all = {
        list("events", "A,B", "What to measure (all built-in events)", FIELD(events),
             [](const std::string& event) { return any_text(event).status(); }),
        value("interval", "DURATION", "One profile's length (10s)", FIELD(interval),
              duration_from(absl::Milliseconds(100), absl::Hours(1))),
        value("drain-period", "DURATION", "How often the kernel's tables are emptied (1s)",
              FIELD(drain_period), duration_from(absl::Milliseconds(50), absl::Seconds(1))),
        value("frequency", "HZ", "CPU samples a second, on each CPU (49)", FIELD(sources.frequency),
              number_from(1, 10000)),
        value("stack-rate", "N", "Stacks a second for each device and operation (500)",
              FIELD(sources.stack_rate), number_from(10, 20000)),
        value("stack-budget", "PERCENT", "The share of the host's CPU that stacks may take (0.5%)",
              FIELD(sources.stack_budget), percentage),
        value("hook-cap", "PERCENT",
              "Rest costly optional events to keep all hooks under this share (none)",
              FIELD(sources.hook_cap), percentage_or_none),
        value("stuck-after", "DURATION", "List I/O that is in flight for longer (2s)",
              FIELD(sources.stuck_after), duration_from(absl::Milliseconds(10), absl::Hours(1))),
        toggle("all-sleeps", "Let offcpu and futex cover idle sleeps too",
               FIELD(sources.all_sleeps)),
        toggle("no-names", "Keep no file's name and no process's title", FIELD(sources.names),
               false),
        toggle("no-function-hooks", "Do without fentry, as where it is refused",
               FIELD(sources.function_hooks), false),
        toggle("no-lock-tracepoints", "Hook the slow paths of locks instead, as before Linux 5.19",
               FIELD(sources.lock_tracepoints), false),
        toggle("basic-bpf", "Use the BPF programs for Linux 5.10 on any kernel",
               FIELD(sources.basic_bpf), true),
        value("host-name", "NAME", "The label host (this machine's name)", FIELD(host_name),
              any_text),
        value("data-dir", "DIR", "Where the history is (/var/lib/iolens)", FIELD(history.directory),
              any_text),
        value("history-size", "SIZE", "The most that it may take (1GiB)",
              FIELD(history.limit_bytes), history_size),
        toggle("no-history", "Keep recent profiles in memory alone", FIELD(keep_history), false),
        list("listen", "unix:PATH|HOST:PORT",
             fmt::format("Where to answer; may be repeated ({})", kDefaultAddress),
             FIELD(listen.addresses), check_address),
        value("tls-ca", "FILE", "The authority that signs clients' certificates",
              FIELD(listen.tls.ca), any_text),
        value("tls-cert", "FILE", "This daemon's certificate", FIELD(listen.tls.cert), any_text),
        value("tls-key", "FILE", "Its private key", FIELD(listen.tls.key), any_text),
        toggle("insecure", "Answer on HOST:PORT without TLS, to anyone", FIELD(listen.insecure)),
        list("readers", "WHO,WHO", "Who may read profiles: *, user:NAME, group:NAME, cert:NAME (*)",
             FIELD(access.readers), check_principal),
        list("probers", "WHO,WHO", "Who may also attach probes (user:root)", FIELD(access.probers),
             check_principal),
        list("alertmanager", "URL", "Send alerts to this Alertmanager; may be repeated",
             FIELD(alertmanagers), check_url),
        list("webhook", "URL", "POST alerts here, as JSON; may be repeated", FIELD(webhooks),
             check_url),
        value("http", "HOST:PORT", "Serve Prometheus metrics at /metrics", FIELD(http),
              host_and_port),
        toggle("pprof", "Also serve each event, with its stacks, at /debug/pprof/", FIELD(pprof)),
        value("fleet", "URL", "Ship each minute to this ClickHouse", FIELD(fleet.address.url),
              parse_fleet_url),
        value("fleet-credentials", "FILE", "Its USER:PASSWORD", FIELD(fleet.address.credentials),
              any_text),
        value("fleet-ca", "FILE", "The authority that signs its certificate (this machine's)",
              FIELD(fleet.address.ca), any_text),
        {"labels", Kind::kList, "NAME=VALUE",
         "Sort keys of this host in the fleet, such as rack=r12",
         [](const Values& values, Options& options) -> Status {
             ASSIGN_OR_RETURN(options.fleet.labels, parse_static_labels(values));
             return {};
         }},
        toggle("verbose", "Also log libbpf's, the verifier's and gRPC's messages", FIELD(verbose)),
    };
    return all;
}

#undef FIELD

Status check_options(const Options& options) {
    const ListenOptions& listen = options.listen;
    if (options.events.empty())
        return error(Code::kInvalidArgument, "events is empty: there is nothing to measure");
    for (const auto& [event, place] : options.needed_events)
        if (std::ranges::count(options.events, event) == 0)
            return error(Code::kInvalidArgument,
                         "{}: the rule could never fire, because {} is not in events", place,
                         event);
    if (options.pprof && options.http.empty())
        return error(Code::kInvalidArgument, "pprof needs http, the address to serve it on");
    if (!options.fleet.address.url.empty() && !options.keep_history)
        return error(Code::kInvalidArgument,
                     "fleet ships from the history, which no_history turns off");
    if (!options.fleet.address.ca.empty() && options.fleet.address.url.starts_with("http:"))
        return error(Code::kInvalidArgument,
                     "fleet_ca is for TLS, but the fleet's URL is not https");
    if (listen.addresses.empty())
        return error(Code::kInvalidArgument, "listen is empty: nobody could ask");
    if (Names(listen.addresses.begin(), listen.addresses.end()).size() < listen.addresses.size())
        return error(Code::kInvalidArgument, "listen has an address twice");
    if (listen.insecure && listen.tls != TlsFiles{})
        return error(Code::kInvalidArgument,
                     "insecure would turn off the TLS that is configured: give one or the other");
    for (const std::string& address : listen.addresses)
        if (!unix_socket_path(address))
            RETURN_IF_ERROR(
                in_context("listening on " + address, check_tls(listen.tls, listen.insecure)));
    return {};
}

StatusOr<std::vector<std::string>> check_files(const Options& options) {
    const FleetAddress& fleet = options.fleet.address;
    if (!fleet.credentials.empty())
        RETURN_IF_ERROR(
            in_context("fleet_credentials", read_credentials(fleet.credentials).status()));
    if (!fleet.ca.empty()) RETURN_IF_ERROR(in_context("fleet_ca", check_authority(fleet.ca)));

    const TlsFiles& tls = options.listen.tls;
    std::vector<std::string> warnings;
    if (tls.ca.empty() || tls.cert.empty() || tls.key.empty()) {
        for (const std::string& path : {tls.ca, tls.cert, tls.key})
            if (!path.empty()) RETURN_IF_ERROR(read_file(path).status());
        return warnings;
    }
    ASSIGN_OR_RETURN(const TlsContents contents, read_tls(tls));
    if (const auto expiry = contents.describe_expiry(wall_time())) warnings.push_back(*expiry);
    return warnings;
}

}  // namespace iolens
