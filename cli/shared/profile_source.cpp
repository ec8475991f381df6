#include "cli/shared/profile_source.h"

#include "cli/source/profile_file.h"
#include "lib/base/text.h"
#include "lib/fleet/schema.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

StatusOr<Profile> load_file(const ProfileSource& source, const Selection& selection) {
    ASSIGN_OR_RETURN(Imported file, read_profile_file(source.input));
    const std::string name = source.input == "-" ? "standard input" : source.input;
    const std::vector<Table>& tables = file.profile.tables;
    if (file.skipped_lines)
        note(fmt::format("{}: skipped {} that could not be read, the first at line {}", name,
                         plural(file.skipped_lines, "line"), file.first_skipped));
    for (const std::string& text : file.notes) note(fmt::format("{}: {}", name, text));
    if (file.lacks_last_newline) note(name + " ends in the middle of a line, and may be cut short");
    if (!file.is_recording && file.profile.row_count() == 0) note(name + " has no samples");
    if (!file.is_recording && tables.size() > 1 && selection.events.empty())
        note(fmt::format(
            "{} holds '{}', which comes first, and also '{}': -e picks one", name,
            tables.front().name,
            fmt::join(tables | std::views::drop(1) | std::views::transform(&Table::name), "', '")));
    return std::move(file.profile);
}

StatusOr<Profile> load_as_stored(const ProfileSource& source, const Selection& selection) {
    ASSIGN_OR_RETURN(const TimeRange range, time_range(source));
    if (source.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source.fleet));
        return fleet.query(selection, range);
    }
    if (source.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(source));
        return hosts.query(selection, range);
    }
    if (range.since || range.until)
        return error(
            Code::kInvalidArgument,
            "a file is one profile, and cannot be cut by time: leave out --since and --until");
    return load_file(source, selection);
}

bool wants_debug_names(const ProfileSource& source) {
    return !source.debug.directories.empty() || source.debug.inlined;
}

Status name_from_debug_files(const ProfileSource& source, Profile& profile) {
    if (!profile.tables.empty() && profile.tables.front().scale != 1)
        return {};  // which has no build IDs
    ASSIGN_OR_RETURN(const Names missing, add_debug_names(profile, source.debug));
    if (!missing.empty())
        note(fmt::format("no debug file has all that is wanted of {}{}",
                         fmt::join(missing | std::views::take(8), ", "),
                         missing.size() > 8 ? " and others" : ""));
    return {};
}

StatusOr<Profile> load_by_time(const ProfileSource& source, Selection selection) {
    constexpr uint32_t kMostTimes = 120;
    // A fleet's hosts may have a static label of that name.
    if (!source.asks_fleet()) std::erase(selection.keys, "time"_label);
    selection.keys.emplace_back("host"_label);  // no keys at all would ask for every stack
    ASSIGN_OR_RETURN(std::vector<Profile> steps, load_steps(source, selection, kMostTimes));
    Profile all;
    for (Profile& step : steps) {
        add_time_key(step);
        merge(all, step);
        all.coverage.unanswered = step.coverage.unanswered;
    }
    return all;
}

constexpr const char* kConnection = "Connection";

/// Not CLI11's envname(), with which a command that is not chosen overrides the flag.
void add_file(Flags& flags, const std::string& name, const std::string& help, const char* variable,
              std::string& path) {
    if (const char* value = std::getenv(variable)) path = value;
    flags.add(name, "FILE", fmt::format("{} (${})", help, variable), path).in_group(kConnection);
}

void declare_connection(Flags& flags, ProfileSource& source) {
    flags
        .add("--host", "ADDR",
             "unix:PATH or HOST:PORT; may be repeated; by default $IOLENS_HOST or the local daemon",
             source.hosts)
        .in_group(kConnection);
    add_file(flags, "--tls-ca", "The authority that signs daemons' certificates", "IOLENS_TLS_CA",
             source.tls.ca);
    add_file(flags, "--tls-cert", "Your certificate", "IOLENS_TLS_CERT", source.tls.cert);
    add_file(flags, "--tls-key", "Its private key", "IOLENS_TLS_KEY", source.tls.key);
    flags.toggle("--insecure", "Ask HOST:PORT without TLS", source.insecure).in_group(kConnection);
}

}  // namespace

void ProfileSource::declare_daemons(Flags& flags) {
    declare_connection(flags, *this);
    const auto refuse = [name = flags.command_name()](const std::string&) {
        return error(Code::kInvalidArgument, "{} needs a daemon: name one with --host", name);
    };
    flags.each("--fleet", "URL", "", refuse).in_group("");
}

void ProfileSource::declare_daemons_or_fleet(Flags& flags) {
    declare_connection(flags, *this);
    flags
        .parsed("--fleet", "URL", "Ask this ClickHouse instead, about all its hosts",
                parse_fleet_url, fleet.url)
        .excludes("--host")
        .in_group(kConnection);
    add_file(flags, "--fleet-credentials", "Its USER:PASSWORD", "IOLENS_FLEET_CREDENTIALS",
             fleet.credentials);
    add_file(flags, "--fleet-ca", "The authority that signs its certificate", "IOLENS_FLEET_CA",
             fleet.ca);
}

void ProfileSource::declare_any_past(Flags& flags, bool with_stacks) {
    declare_daemons_or_fleet(flags);
    flags
        .add("-i,--input", "FILE",
             "Read a file instead: a recording, perf.data, pprof, folded stacks, a hung-task log, "
             "or "
             "the text of perf, opreport, BCC or bpftrace",
             input)
        .excludes("--host")
        .excludes("--fleet");
    if (with_stacks) {
        flags.add("--debug-dir", "DIR",
                  "Name frames from the binaries and debug files under it; may be repeated",
                  debug.directories);
        flags.toggle("--inline,!--no-inline", "Show inlined functions, from debug files",
                     debug.inlined);
    }
    declare_range(flags, "5m before the end");
}

void ProfileSource::declare_file_argument(Flags& flags) {
    flags.add("FILE", "", "The same as -i FILE", input)
        .excludes("--input")
        .excludes("--host")
        .excludes("--fleet");
}

void ProfileSource::declare_range(Flags& flags, const std::string& default_start) {
    flags.add("--since", "TIME",
              "15m, 03:12, 2026-12-24 03:12, RFC 3339 or Unix time; by default " + default_start,
              since);
    flags.add("--until", "TIME", "The same; by default now", until);
}

std::string default_host() {
    const char* host = std::getenv("IOLENS_HOST");
    return host && *host ? host : kDefaultAddress;
}

StatusOr<Hosts> connect(const ProfileSource& source, const std::string& otherwise,
                        const std::function<void(std::string_view)>& notes) {
    return Hosts::create(source.hosts.empty() ? std::vector{otherwise} : source.hosts,
                         {source.tls, source.insecure, notes});
}

StatusOr<TimeRange> time_range(const ProfileSource& source) {
    return parse_range(source.since, source.until, wall_time(), local_zone());
}

StatusOr<Profile> load_profile(const ProfileSource& source, const Selection& selection) {
    if (std::ranges::count(selection.keys, "time"_label)) return load_by_time(source, selection);
    if (!wants_debug_names(source)) return load_as_stored(source, selection);
    // A daemon cannot filter by a name that it does not have.
    Selection wider = selection;
    if (std::erase_if(wider.where,
                      [](const Condition& condition) { return is_frame_key(condition.label); }))
        wider.keys.clear();
    ASSIGN_OR_RETURN(Profile profile, load_as_stored(source, wider));
    RETURN_IF_ERROR(name_from_debug_files(source, profile));
    return profile;
}

StatusOr<std::vector<Condition>> conditions_on_hosts(const ProfileSource& source,
                                                     const std::vector<Condition>& where) {
    if (!source.asks_fleet()) return on_hosts(where);
    ASSIGN_OR_RETURN(const TimeRange range, time_range(source));
    ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source.fleet));
    return fleet.on_hosts(where, range);
}

StatusOr<EachHost> load_each_host(const ProfileSource& source, const std::vector<Condition>& where,
                                  const std::vector<std::string>& events) {
    EachHost each;
    ASSIGN_OR_RETURN(const TimeRange range, time_range(source));
    if (source.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source.fleet));
        ASSIGN_OR_RETURN(const std::vector<Condition> hosts, conditions_on_hosts(source, where));
        ASSIGN_OR_RETURN(each.profiles, fleet.query_each({events, hosts}, range));
    } else if (source.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(source));
        ASSIGN_OR_RETURN(each.profiles, hosts.query_each({events}, range));
        each.unanswered = hosts.unanswered();
    } else {
        ASSIGN_OR_RETURN(each.profiles.emplace_back(), load_as_stored(source, {}));
    }
    if (wants_debug_names(source))
        for (Profile& profile : each.profiles)
            RETURN_IF_ERROR(name_from_debug_files(source, profile));
    return each;
}

StatusOr<std::vector<Profile>> load_steps(const ProfileSource& source, const Selection& selection,
                                          uint32_t steps) {
    ASSIGN_OR_RETURN(const TimeRange range, time_range(source));
    std::vector<Profile> profiles;
    if (source.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(source.fleet));
        ASSIGN_OR_RETURN(profiles, fleet.query_steps(selection, range, steps));
    } else if (source.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(source));
        ASSIGN_OR_RETURN(profiles, hosts.query_steps(selection, range, steps));
    } else {
        ASSIGN_OR_RETURN(profiles.emplace_back(), load_as_stored(source, selection));
    }
    if (wants_debug_names(source))
        for (Profile& profile : profiles) RETURN_IF_ERROR(name_from_debug_files(source, profile));
    return profiles;
}

StatusOr<Heatmap> load_heatmap(const ProfileSource& source, const ReportSpec& spec,
                               uint32_t steps) {
    ASSIGN_OR_RETURN(const std::vector<Profile> profiles,
                     load_steps(source, spec.selection(), steps));
    Heatmap heatmap;
    for (const Profile& step : profiles) {
        RETURN_IF_ERROR(heatmap.add(step, spec));
        heatmap.coverage.unanswered = step.coverage.unanswered;
    }
    return heatmap;
}

std::vector<LockBaselines> load_lock_baselines(Hosts& hosts) {
    std::vector<LockBaselines> all;
    std::mutex mutex;
    hosts
        .ask_each([&](const DaemonClient& client, size_t) {
            const StatusOr<LockBaselines> baselines = client.lock_baselines();
            const std::scoped_lock lock(mutex);
            if (baselines.ok()) all.push_back(*baselines);
            return Status();
        })
        .IgnoreError();
    return all;
}

}  // namespace iolens
