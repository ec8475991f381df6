#include "cli/commands/io.h"
#include "cli/render/json.h"
#include "cli/render/locks_text.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

void add_baselines(const Arguments& arguments, LockView& view) {
    // A part of a lock's waits cannot be set against the baseline of them all.
    if (!arguments.input.empty() || arguments.asks_fleet() || !arguments.report.where.empty())
        return;
    StatusOr<Hosts> hosts = connect(arguments);
    if (!hosts.ok()) return;
    for (const LockBaselines& baselines : load_lock_baselines(*hosts)) baselines.apply(view);
}

/// A fleet has too many rows to fetch them all, so each event is merged down to what is shown of
/// it.
StatusOr<Profile> load_locks(const Arguments& arguments, const std::vector<Condition>& hosts) {
    if (!arguments.asks_fleet()) return load_profile(arguments, lock_selection());
    const std::vector<Condition>& where = arguments.report.where;
    Selection cpu{{"cpu"}, hosts, {"symbol"}};
    for (const Condition& condition : where) cpu.keys.push_back(condition.label);
    Selection waits = cpu;
    waits.events = {"lock", "futex"};
    waits.keys.insert(waits.keys.end(), {"host", "lock", "class", "type", "caller", "holder"});
    if (!arguments.lock.empty()) waits.keys.insert(waits.keys.end(), {"comm", "pid", "state"});

    ASSIGN_OR_RETURN(Profile profile, load_profile(arguments, waits));
    // CPU samples are most of a fleet's rows, and one host's spinning is lost in their average.
    if (hosts.empty()) return profile;
    const StatusOr<Profile> spinning = load_profile(arguments, cpu);
    if (spinning.ok())
        merge(profile, *spinning);
    else if (spinning.status().code() != Code::kNotFound)
        return spinning.status();
    return profile;
}

/// Those of a whole name or class, or else those that have the text in their name.
StatusOr<Names> locks_called(const std::string& text, const LockView& view) {
    Names whole, partial, all;
    for (const LockRow& row : view.rows) {
        all.insert({row.lock, row.lock_class});
        if (row.lock == text || row.lock_class == text) whole.insert(row.lock);
        if (row.lock.find(text) != std::string::npos) partial.insert(row.lock);
    }
    if (!partial.empty() || !whole.empty()) return whole.empty() ? partial : whole;
    return error(
        Code::kNotFound,
        "no lock called '{}' was waited for in that time{}; iolens locks lists those that were",
        text, suggest(text, {all.begin(), all.end()}));
}

StatusOr<std::vector<Report>> open_locks(const Profile& profile, const Arguments& arguments,
                                         LockView& view) {
    ASSIGN_OR_RETURN(const Names locks, locks_called(arguments.lock, view));
    std::erase_if(view.rows, [&](const LockRow& row) { return !locks.contains(row.lock); });
    return lock_stacks(profile, arguments.report, locks);
}

}  // namespace

Status run_locks(const Arguments& arguments) {
    ASSIGN_OR_RETURN(const std::vector<Condition> hosts, conditions_on_hosts(arguments));
    ASSIGN_OR_RETURN(const Profile profile, load_locks(arguments, hosts));
    ASSIGN_OR_RETURN(LockView view,
                     make_lock_view(profile, arguments.report.event, arguments.report.where));
    add_baselines(arguments, view);
    if (arguments.asks_fleet() && hosts.empty() && std::erase(view.not_measured, "cpu"))
        note("for the CPU share of lock slow paths, choose hosts with --where");
    std::vector<Report> stacks;
    if (!arguments.lock.empty()) {
        ASSIGN_OR_RETURN(stacks, open_locks(profile, arguments, view));
    }
    return show(
        arguments, [&](Output& out) { out += locks_text(view, stacks); },
        [&] { return locks_json(view, stacks); }, "locks");
}

}  // namespace iolens
