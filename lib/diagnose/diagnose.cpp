#include "lib/diagnose/diagnose.h"

#include <deque>

#include "lib/base/text.h"
#include "lib/diagnose/logged_tasks.h"
#include "lib/diagnose/stall.h"
#include "lib/diagnose/time_waited.h"
#include "lib/profile/merge.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

constexpr std::array kRules = {find_kernel_locks,   find_user_locks,     find_blocking_submits,
                               find_tag_exhaustion, find_throttling,     find_dirty_throttling,
                               find_journal_waits,  find_memory_reclaim, find_slow_devices,
                               find_stuck_io,       find_io_errors,      find_noisy_neighbours};

constexpr std::array kEvents = {"cpu"_event,    "block"_event, "block.stage"_event, "uring"_event,
                                "offcpu"_event, "lock"_event,  "futex"_event};

bool matches_anything(const Scene& scene) {
    return std::ranges::any_of(scene.profile.tables, [&](const Table& table) {
        const TableName event(table.event);
        if (table.name != table.event || scene.conditions_for(scene.profile, event).empty())
            return false;
        return !scene
                    .report(scene.profile, event,
                            {event == "wall"_table ? "state"_label : "host"_label})
                    .rows.empty();
    });
}

/// A command's waits include those of the workers that io_uring runs for it, under other names.
std::vector<Condition> with_io_workers(const Profile& profile, std::vector<Condition> where) {
    if (std::ranges::count(where, "comm"_label, &Condition::label) == 0) return where;
    const Scene scene(profile, profile, where);
    Names processes, workers;
    for (const TableName event : kEvents)
        for (const auto& [pid, unused] : scene.tally_by(
                 event, [](const Observed& sample) { return sample.label("pid"_label); }))
            processes.insert(pid);
    for (const auto& [comm, unused] :
         scene.with_everyone().tally_by("offcpu"_table, [&](const Observed& sleep) {
             return sleep.is_io_worker() && processes.contains(sleep.label("pid"_label))
                        ? sleep.label("comm"_label)
                        : "";
         }))
        where.push_back({"comm"_label, comm});
    return where;
}

Overview overview_of(const Scene& scene, bool many_hosts) {
    Overview overview;
    if (scene.knows_cpu_time())
        overview.time.emplace_back("CPU", scene
                                              .tally("cpu"_table,
                                                     [](const Observed& sample) {
                                                         return sample.label("pid"_label) != "0";
                                                     })
                                              .rate());
    std::ranges::move(time_waited(scene), std::back_inserter(overview.time));

    // The conditions choose the devices, but each is shown with all its load.
    const Report chosen =
        scene.report(scene.profile, "block"_table, {"host"_label, "device"_label});
    const Report block =
        scene.with_everyone().report(scene.profile, "block"_table, {"host"_label, "device"_label});
    for (const ReportRow& row : block.rows) {
        const auto part = std::ranges::find(chosen.rows, row.keys, &ReportRow::keys);
        if (part == chosen.rows.end()) continue;
        DeviceLoad& load = overview.devices.emplace_back(DeviceLoad{
            many_hosts ? row.keys[0] + ":" + row.keys[1] : row.keys[1],
            static_cast<double>(row.self.count) / seconds_of(block),
            static_cast<double>(row.self.sum) / 1e9 / seconds_of(block), row.self.quantile(0.99)});
        if (chosen.spec.where != block.spec.where)
            load.matching_iops = static_cast<double>(part->self.count) / seconds_of(chosen);
    }
    return overview;
}

/// Each host's rates are of its own time.
Overview overview_of(std::span<const Profile> hosts, const std::vector<Condition>& where,
                     bool many_hosts) {
    Overview all;
    for (const Profile& host : hosts) {
        const Overview one = overview_of({host, host, with_io_workers(host, where)}, many_hosts);
        all.devices.insert(all.devices.end(), one.devices.begin(), one.devices.end());
        for (const auto& [kind, rate] : one.time) {
            const auto known = std::ranges::find(all.time, kind, &TimeSpent::value_type::first);
            (known == all.time.end() ? all.time.emplace_back(kind, 0) : *known).second += rate;
        }
    }
    std::ranges::sort(all.devices, std::greater{}, &DeviceLoad::depth);
    return all;
}

/// What one host's findings may have missed. `measured` has the events of all hosts.
std::vector<std::string> gaps_in(const Profile& host, const Profile& measured) {
    std::vector<std::string> gaps;
    if (host.find("cpu"_table) && !Scene(host, host, {}).knows_cpu_time())
        gaps.emplace_back("CPU time is unknown: cpu was stored in cycles, without their time");
    if (const Table* wall = host.find("wall"_table)) {
        if (const auto absence = describe_absence(*wall, host.coverage)) gaps.push_back(*absence);
        for (const auto& [cause, count] : wall->losses)
            if (cause == "untracked" || cause == "totals_full")
                gaps.push_back(fmt::format("wall misses some threads' time: {} {}", cause, count));
    }
    for (const TableName event : kEvents) {
        const Table* table = host.find(event);
        if (!table && measured.find(event)) gaps.push_back(fmt::format("{} is off", event));
        if (!table) continue;
        if (const auto absence = describe_absence(*table, host.coverage)) gaps.push_back(*absence);
        // A stray miss in a million events changes no finding.
        uint64_t seen = 0;
        for (const auto& [key, measure] : table->samples) seen += measure.count;
        for (const auto& [cause, count] : table->losses)
            if (count * 100 > seen)
                gaps.push_back(fmt::format("{} has losses: {} {}", event, cause, count));
    }
    return gaps;
}

void note_unfiltered(const Profile& profile, const std::vector<Condition>& where,
                     std::vector<std::string>& caveats) {
    for (const Condition& condition : where) {
        std::vector<std::string> events;
        for (const TableName event : kEvents)
            if (const Table* table = profile.find(event);
                table && conditions_on(*table, {condition}).empty())
                events.emplace_back(event);
        if (!events.empty())
            caveats.push_back(fmt::format("{}={} does not narrow {}, which have no such label",
                                          condition.label, condition.value,
                                          fmt::join(events, ", ")));
    }
}

/// Only conditions that every event takes can follow any command.
std::string narrowing(const std::vector<Condition>& where) {
    std::string flags;
    for (const auto& [label, value] : where)
        if (schema::has_scope(label, schema::Scope::kTask))
            flags += " --where " + shell_word(fmt::format("{}={}", label, value));
    return flags;
}

/// Empty unless the threads that were chosen did next to nothing.
std::string idleness_of(const Ledger& ledger) {
    const Spells chosen = ledger.all().where(
        [](const Spell& spell) { return spell.chosen && !spell.process->kernel; });
    const Spells idle = chosen.where(&Spell::is_idle);
    if (idle.empty() || ledger.rate(chosen.time() - idle.time()) > 1e6) return "";
    return fmt::format(
        "{} was idle, mostly in {} ({}). If it should have had work, look at whoever sends it.",
        idle.processes().front().first->name(), idle.most(&Spell::syscall),
        idle.most(&Spell::wait));
}

void judge_stalls(const Inquiry& inquiry) {
    const std::vector<Condition>& where = inquiry.scene.conditions();
    const bool of_a_device = std::ranges::count(where, "device"_label, &Condition::label) > 0;
    for (const Stall& stall : inquiry.stalls()) {
        if (of_a_device && (stall.spells.front()->state != "blocked" ||
                            !allows(where, "device"_label,
                                    stall.mount.empty() && stall.kind != "disk"
                                        ? ""
                                        : inquiry.now.queues.device_of(stall.spells))))
            continue;
        if (stall.kind == "disk")
            judge_disk_stall(inquiry, stall);
        else if (stall.kind == "cpu" || stall.kind == "cpu-limit")
            judge_cpu_stall(inquiry, stall);
        else
            judge_other_stall(inquiry, stall);
    }
    find_starved_devices(inquiry);
    // Reclaim is mostly work, and so need not be a stall.
    for (Finding& finding : inquiry.findings)
        if (finding.cause == "memory-reclaim" && finding.chain.empty() &&
            !finding.sufferers.empty())
            if (const Program* process = inquiry.now.ledger.process(finding.sufferers.front().pid))
                note_memory_limit(inquiry, *process, finding);
    // Whose limit it is cannot be in doubt for processes that have none.
    std::erase_if(inquiry.findings, [&](const Finding& finding) {
        return finding.cause == "io-throttled" && !finding.doubt.empty() &&
               std::ranges::none_of(
                   inquiry.now.ledger.all().where(&Spell::chosen).processes(),
                   [&](const auto& one) {
                       return !inquiry.now.facts.limits(*one.first, "blkio").empty();
                   });
    });
    if (of_a_device) return;
    find_app_waits(inquiry);
    find_peer_waits(inquiry);
    find_stolen_time(inquiry);
}

/// The patterns name what they know, and then every wait of the threads is judged.
Findings findings_on(const std::string& host, const Profile& profile,
                     std::span<const Profile> previous, std::vector<Condition> where,
                     Diagnosis& diagnosis) {
    std::erase_if(where,
                  [](const Condition& condition) { return condition.label == "host"_label; });
    const bool narrowed = !where.empty();
    where = with_io_workers(profile, std::move(where));
    where.push_back({"host"_label, host});
    std::deque<Period> earlier;
    std::vector<const Period*> baselines;
    for (const Profile& one : previous)
        if (one.coverage.host_names().contains(host))
            baselines.push_back(&earlier.emplace_back(one, host, where));
    const Profile nothing;
    const Scene scene(profile, baselines.empty() ? nothing : baselines.front()->ledger.profile,
                      where);

    Findings findings;
    for (const auto rule : kRules) rule(scene, findings);
    if (scene.has_wall()) {
        const Period now(profile, host, where);
        judge_stalls({scene, now, baselines, findings, diagnosis.healthy});
        if (narrowed && diagnosis.coverage.hosts.size() == 1)
            diagnosis.idleness = idleness_of(now.ledger);
    } else {
        diagnosis.has_all_time = false;
    }
    for (Finding& finding : findings) {
        finding.host = host;
        if (!finding.shows_others) finding.command += narrowing(where);
    }
    return findings;
}

/// Errors and deadlocks first, and then by cost. What a culprit suffers itself comes after what it
/// does to others.
void rank(std::vector<Finding>& findings) {
    std::set<std::pair<std::string, std::string>> culprits;
    for (const Finding& finding : findings)
        if (finding.chain.size() > 1 && !finding.culprit.empty() &&
            !finding.cause.starts_with("cpu-") &&
            finding.chain.back().comm != finding.chain.front().comm)
            culprits.emplace(finding.host, finding.chain.back().comm);
    std::ranges::sort(findings, std::greater{}, [&](const Finding& finding) {
        const bool of_a_culprit =
            !finding.sufferers.empty() &&
            culprits.contains({finding.host, finding.chain.empty() ? finding.sufferers.front().comm
                                                                   : finding.chain.front().comm});
        return std::tuple(finding.cause == "io-errors", finding.is_deadlock, !of_a_culprit,
                          finding.cost, std::string_view(finding.summary));
    });
}

/// The first of each host.
std::span<const Profile> shown_baselines(std::span<const Profile> previous) {
    Names hosts;
    size_t count = 0;
    for (; count < previous.size(); ++count) {
        const Names own = previous[count].coverage.host_names();
        if (!own.empty() && !hosts.insert(*own.begin()).second) break;
    }
    return previous.first(count);
}

}  // namespace

std::vector<std::string> baseline_tables() {
    return {"cpu"_table, "block"_table, "offcpu"_table, "futex"_table, "wall"_table};
}

StatusOr<Diagnosis> diagnose(std::span<const Profile> hosts, std::span<const Profile> previous,
                             const std::vector<Condition>& where) {
    Profile merged;
    const Profile& profile = merge_all(hosts, merged);
    if (profile.tables.empty()) return error(Code::kNotFound, "nothing was measured in that time");
    if (profile.find(kLoggedTasks)) return diagnose_logged_tasks(profile, where);
    if (profile.coverage.hosts.empty())
        return error(
            Code::kInvalidArgument,
            "an explanation needs iolens's own profile, or a kernel's log of blocked tasks: use "
            "iolens report for this file");
    RETURN_IF_ERROR(check_keys({.where = where}, {profile.tables.begin(), profile.tables.end()}));

    if (!where.empty() && !matches_anything({profile, profile, where}))
        return error(Code::kNotFound, "nothing that was measured matches --where");

    const bool many = profile.coverage.host_names().size() > 1;
    Diagnosis diagnosis{profile.coverage, overview_of(hosts, where, many)};
    if (std::ranges::any_of(previous, [](const Profile& one) { return !one.tables.empty(); }))
        diagnosis.before = overview_of(shown_baselines(previous), where, many);
    for (const TableName event : kEvents)
        if (!was_measured(profile, event)) diagnosis.not_measured.emplace_back(event);
    if (!was_measured(profile, "wall"_table)) diagnosis.not_measured.emplace_back("wall"_table);
    diagnosis.has_all_time = true;
    note_unfiltered(profile, where, diagnosis.caveats);

    for (const Profile& part : hosts)
        for (const std::string& host : part.coverage.host_names()) {
            if (!allows(where, "host"_label, host)) continue;
            std::vector<std::string> caveats = gaps_in(part, profile);
            for (Finding& finding : findings_on(host, part, previous, where, diagnosis)) {
                diagnosis.has_doubts |= !finding.doubt.empty();
                if (finding.doubt.empty())
                    diagnosis.findings.push_back(std::move(finding));
                else
                    caveats.insert(caveats.begin(), finding.summary + ' ' + finding.doubt);
            }
            for (const std::string& caveat : caveats)
                diagnosis.caveats.push_back(many ? fmt::format("On {}, {}", host, caveat) : caveat);
        }
    rank(diagnosis.findings);
    return diagnosis;
}

}  // namespace iolens
