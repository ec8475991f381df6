#include "cli/commands/commands.h"
#include "cli/render/json.h"
#include "cli/render/locks_text.h"
#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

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

class LocksCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        flags.add("NAME", "", "Show this lock's waiters and holders; a part of its name will do",
                  name_);
        flags
            .add("-e,--event", "lock|futex", "Only kernel locks, or only user-space ones",
                 spec_.event)
            .one_of({"lock"_event, "futex"_event});
        declare_call_graph(flags, spec_.call_graph);
        declare_where(flags, spec_.where);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const std::vector<Condition> hosts,
                         conditions_on_hosts(source_, spec_.where));
        ASSIGN_OR_RETURN(const Profile profile, load_locks(hosts));
        ASSIGN_OR_RETURN(LockView view, make_lock_view(profile, spec_.event, spec_.where));
        add_baselines(view);
        if (source_.asks_fleet() && hosts.empty() && std::erase(view.not_measured, "cpu"_table))
            note("for the CPU share of lock slow paths, choose hosts with --where");
        std::vector<Report> stacks;
        if (!name_.empty()) {
            ASSIGN_OR_RETURN(stacks, open_locks(profile, view));
        }
        return printing_.show([&](Output& out) { out += locks_text(view, stacks); },
                              [&] { return locks_json(view, stacks); }, "locks");
    }

  private:
    void add_baselines(LockView& view) const {
        // A part of a lock's waits cannot be set against the baseline of them all.
        if (!source_.input.empty() || source_.asks_fleet() || !spec_.where.empty()) return;
        StatusOr<Hosts> hosts = connect(source_);
        if (!hosts.ok()) return;
        for (const LockBaselines& baselines : load_lock_baselines(*hosts)) baselines.apply(view);
    }

    /// A fleet has too many rows to fetch them all, so each event is merged down to what is shown.
    StatusOr<Profile> load_locks(const std::vector<Condition>& hosts) const {
        if (!source_.asks_fleet()) return load_profile(source_, lock_selection());
        const std::vector<Condition>& where = spec_.where;
        Selection cpu{{"cpu"_table}, hosts, {"symbol"_label}};
        for (const Condition& condition : where) cpu.keys.push_back(condition.label);
        Selection waits = cpu;
        waits.events = {"lock"_table, "futex"_table};
        waits.keys.insert(waits.keys.end(), {"host"_label, "lock"_label, "class"_label,
                                             "type"_label, "caller"_label, "holder"_label});
        if (!name_.empty())
            waits.keys.insert(waits.keys.end(), {"comm"_label, "pid"_label, "state"_label});

        ASSIGN_OR_RETURN(Profile profile, load_profile(source_, waits));
        // CPU samples are most of a fleet's rows, and one host's spinning is lost in their average.
        if (hosts.empty()) return profile;
        const StatusOr<Profile> spinning = load_profile(source_, cpu);
        if (spinning.ok())
            merge(profile, *spinning);
        else if (spinning.status().code() != Code::kNotFound)
            return spinning.status();
        return profile;
    }

    StatusOr<std::vector<Report>> open_locks(const Profile& profile, LockView& view) const {
        ASSIGN_OR_RETURN(const Names locks, locks_called(name_, view));
        std::erase_if(view.rows, [&](const LockRow& row) { return !locks.contains(row.lock); });
        return lock_stacks(profile, spec_, locks);
    }

    ProfileSource source_;
    std::string name_;
    ReportSpec spec_;
    Printing printing_;
};

}  // namespace

const CommandSpec kLocksCommand{"locks",
                                "Rank the contended locks, or show one's waiters and holders",
                                "  iolens locks --since 1m\n"
                                "  iolens locks i_rwsem -g graph,5",
                                make_command<LocksCommand>};

}  // namespace iolens
