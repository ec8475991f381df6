#include "cli/commands/io.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cli/render/csv.h"
#include "cli/source/profile_file.h"
#include "lib/base/text.h"
#include "lib/fleet/schema.h"

namespace iolens {

namespace {

StatusOr<Profile> load_file(const Arguments& arguments, const Selection& selection) {
    ASSIGN_OR_RETURN(Imported file, read_profile_file(arguments.input));
    const std::string name = arguments.input == "-" ? "standard input" : arguments.input;
    const std::vector<Table>& tables = file.profile.tables;
    if (file.skipped_lines)
        note(fmt::format("{}: skipped {} that could not be read, the first at line {}", name,
                         plural(file.skipped_lines, "line"), file.first_skipped));
    if (file.lacks_last_newline) note(name + " ends in the middle of a line, and may be cut short");
    if (!file.is_recording && file.profile.row_count() == 0) note(name + " has no samples");
    if (!file.is_recording && tables.size() > 1 && selection.events.empty())
        note(fmt::format(
            "{} holds '{}', which comes first, and also '{}': -e picks one", name,
            tables.front().name,
            fmt::join(tables | std::views::drop(1) | std::views::transform(&Table::name), "', '")));
    return std::move(file.profile);
}

StatusOr<Profile> load_as_stored(const Arguments& arguments, const Selection& selection) {
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    if (arguments.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
        return fleet.query(selection, range);
    }
    if (arguments.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
        return hosts.query(selection, range);
    }
    if (range.since || range.until)
        return error(
            Code::kInvalidArgument,
            "a file is one profile, and cannot be cut by time: leave out --since and --until");
    return load_file(arguments, selection);
}

bool wants_debug_names(const Arguments& arguments) {
    return !arguments.debug.directories.empty() || arguments.debug.inlined;
}

Status name_from_debug_files(const Arguments& arguments, Profile& profile) {
    if (!profile.tables.empty() && profile.tables.front().scale != 1)
        return {};  // which has no build IDs
    ASSIGN_OR_RETURN(const Names missing, add_debug_names(profile, arguments.debug));
    if (!missing.empty())
        note(fmt::format("no debug file has all that is wanted of {}{}",
                         fmt::join(missing | std::views::take(8), ", "),
                         missing.size() > 8 ? " and others" : ""));
    return {};
}

/// With LESS=FRSX, less ends at once if one screen is enough, and passes colour on.
Status page(const Writer& write) {
    // PAGER is a command line, and nothing of ours is in it.
    // NOLINTNEXTLINE(bugprone-command-processor)
    FILE* pager = popen(
        R"(export LESS="${LESS-FRSX}"; set -- ${PAGER:-less}; command -v "$1" >/dev/null || exec cat; eval "${PAGER:-less}")",
        "we");
    if (!pager) return print(write);
    std::signal(SIGPIPE, SIG_IGN);  // the reader may quit early
    std::signal(SIGINT, SIG_IGN);   // which is the pager's
    Output out(pager);
    write(out);
    pclose(pager);
    return {};
}

}  // namespace

StatusOr<Hosts> connect(const Arguments& arguments, const std::string& otherwise,
                        const std::function<void(std::string_view)>& notes) {
    return Hosts::create(arguments.hosts.empty() ? std::vector{otherwise} : arguments.hosts,
                         {arguments.tls, arguments.insecure, notes});
}

StatusOr<TimeRange> time_range(const Arguments& arguments) {
    return parse_range(arguments.since, arguments.until, wall_time(), local_zone());
}

StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection) {
    if (!wants_debug_names(arguments)) return load_as_stored(arguments, selection);
    // A daemon cannot filter by a name that it does not have.
    Selection wider = selection;
    if (std::erase_if(wider.where,
                      [](const Condition& condition) { return is_frame_key(condition.label); }))
        wider.keys.clear();
    ASSIGN_OR_RETURN(Profile profile, load_as_stored(arguments, wider));
    RETURN_IF_ERROR(name_from_debug_files(arguments, profile));
    return profile;
}

StatusOr<std::vector<Condition>> conditions_on_hosts(const Arguments& arguments) {
    if (!arguments.asks_fleet()) return on_hosts(arguments.report.where);
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
    return fleet.on_hosts(arguments.report.where, range);
}

StatusOr<EachHost> load_each_host(const Arguments& arguments) {
    EachHost each;
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    if (arguments.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
        ASSIGN_OR_RETURN(const std::vector<Condition> hosts, conditions_on_hosts(arguments));
        ASSIGN_OR_RETURN(each.profiles, fleet.query_each({.where = hosts}, range));
    } else if (arguments.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
        ASSIGN_OR_RETURN(each.profiles, hosts.query_each({}, range));
        each.unanswered = hosts.unanswered();
    } else {
        ASSIGN_OR_RETURN(each.profiles.emplace_back(), load_as_stored(arguments, {}));
    }
    if (wants_debug_names(arguments))
        for (Profile& profile : each.profiles)
            RETURN_IF_ERROR(name_from_debug_files(arguments, profile));
    return each;
}

StatusOr<Heatmap> load_heatmap(const Arguments& arguments, const ReportSpec& spec, uint32_t steps) {
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    Heatmap heatmap;
    if (arguments.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
        ASSIGN_OR_RETURN(const std::vector<Profile> profiles,
                         fleet.query_steps(spec.selection(), range, steps));
        for (const Profile& step : profiles) RETURN_IF_ERROR(heatmap.add(step, spec));
        return heatmap;
    }
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    std::mutex mutex;
    RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t) {
        return client.query(spec.selection(), range, steps, [&](const Profile& step) {
            const std::scoped_lock lock(mutex);
            return heatmap.add(step, spec);
        });
    }));
    heatmap.coverage.unanswered = hosts.unanswered();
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

ReportSpec report_for(const Arguments& arguments, const Profile& profile) {
    ReportSpec spec = arguments.report;
    if (!arguments.keys_given) spec.keys = keys_with_values(profile, spec.event, spec.keys);
    return spec;
}

Status show(const Arguments& arguments, const Writer& text,
            const std::function<std::string()>& json, const std::string& list) {
    if (arguments.format != Format::kText)
        return print(arguments.format == Format::kJson ? json() : csv_of(json(), list));
    return isatty(STDOUT_FILENO) && arguments.pager ? page(text) : print(text);
}

Status print(const Writer& write) {
    Output out(stdout);
    write(out);
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
        return errno_error("cannot write to standard output");
    return {};
}

Status print(std::string_view text) {
    return print([&](Output& out) { out += text; });
}

void note(std::string_view text) {
    std::fputs(("iolens: " + printable(text) + '\n').c_str(), stderr);
}

}  // namespace iolens
