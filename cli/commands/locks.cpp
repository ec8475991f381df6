#include "cli/commands/io.h"
#include "cli/render/json.h"
#include "cli/render/locks_text.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

void add_baselines(const Arguments& arguments, LockView& view) {
    // A part of a lock's waits cannot be set against the baseline of them all.
    if (!arguments.input.empty() || !arguments.report.where.empty()) return;
    StatusOr<Hosts> hosts = connect(arguments);
    if (!hosts.ok()) return;
    for (const LockBaselines& baselines : load_lock_baselines(*hosts)) baselines.apply(view);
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
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, lock_selection()));
    ASSIGN_OR_RETURN(LockView view,
                     make_lock_view(profile, arguments.report.event, arguments.report.where));
    add_baselines(arguments, view);
    std::vector<Report> stacks;
    if (!arguments.lock.empty()) {
        ASSIGN_OR_RETURN(stacks, open_locks(profile, arguments, view));
    }
    return show(
        arguments, [&] { return locks_text(view, stacks); },
        [&] { return locks_json(view, stacks); }, "locks");
}

}  // namespace iolens
