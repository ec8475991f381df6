// inode-lock and lock-contention.
#include "lib/base/text.h"
#include "lib/diagnose/scene.h"
#include "lib/query/lock_costs.h"

namespace iolens {
namespace {

// Bouncing is CPU time, of which a fortieth of a CPU is worth knowing about.
constexpr double kLeastBouncing = 25e6;

struct Contended {
    Tally waits;
    double cost = 0;
    bool may_be_steal_time = false;
};

std::map<std::string, Contended> contended_classes(const Scene& scene) {
    auto costs = lock_costs(scene.profile, scene.conditions_for(scene.profile, "lock"_table),
                            {"class"_label});
    const auto class_of = [](const Observed& wait) {
        return wait.is_user() || is_spinlock(wait.label("type"_label)) ? wait.label("class"_label)
                                                                       : "";
    };
    std::map<std::string, Contended> classes;
    for (const auto& [name, waits] : scene.tally_by("lock"_table, class_of)) {
        const LockCost& cost = costs[{name}];
        const bool spins = is_spinlock(waits.most("type"_label));
        if (spins ? cost.spinning >= kWorthMentioning || cost.bouncing >= kLeastBouncing
                  : waits.rate() >= kWorthMentioning)
            classes[name] = {waits, std::max(waits.rate(), cost.bouncing)};
        else if (spins && cost.spinning + cost.stolen >= kWorthMentioning)
            classes[name] = {waits, waits.rate(), true};
    }
    return classes;
}

std::string activity_of(const Observed& holder) {
    if (holder.label("state"_label) != "blocked")
        return holder.label("state"_label) == "running" ? "running" : "waiting for a CPU";
    return fmt::format("waiting for {}", wait_name(holder.wait()));
}

/// Returns the holder's stack, if that is known.
std::vector<std::string> add_holder(const Scene& scene, const std::string& lock_class,
                                    const Tally& waits, Finding& finding) {
    const auto activities =
        scene.with_everyone().tally_by("lock.holder"_table, [&](const Observed& holder) {
            return holder.label("class"_label) == lock_class ? activity_of(holder) : "";
        });
    const auto most = std::ranges::max_element(
        activities, {}, [](const auto& entry) { return entry.second.rate(); });
    if (most == activities.end()) {
        finding.culprit = waits.most("holder"_label);
        return {};
    }
    std::vector<std::string> frames = most->second.stack();
    finding.culprit = most->second.who();
    finding.evidence.push_back(fmt::format("Its holder spent {} {}, in {}",
                                           per_second(most->second.rate()), most->first,
                                           fmt::join(frames | std::views::take(6), " < ")));
    return frames;
}

std::string advice_for(const std::string& lock_class, bool spinning,
                       const std::vector<std::string>& holding) {
    if (is_inode_lock(lock_class) && std::ranges::count(holding, "do_truncate") > 0)
        return "Its holder truncates the file: replace it with a new one instead, or truncate it "
               "in small steps";
    if (is_inode_lock(lock_class))
        return "Allocate the file beforehand, so that writes neither extend it nor fill holes; use "
               "aligned direct I/O, or spread the work over more files";
    if (lock_class.starts_with("kioctx")) return "Give each thread an AIO context of its own";
    if (lock_class == "sb_writers")
        return "The file system is frozen, as for a snapshot: end that, or run fsfreeze --unfreeze";
    if (lock_class == "mmap_lock")
        return "Map and unmap less often, or read with pread instead of faulting pages in";
    if (lock_class.starts_with("deadline_data") || lock_class.starts_with("bfq_data"))
        return "Try the I/O scheduler none";
    return spinning
               ? "Let fewer CPUs share that object, or batch the work"
               : "Shorten what the holder does under it, or let fewer threads share that object";
}

}  // namespace

void find_kernel_locks(const Scene& scene, Findings& findings) {
    for (const auto& [lock_class, contended] : contended_classes(scene)) {
        const Tally& waits = contended.waits;
        const bool spinning = is_spinlock(waits.most("type"_label));
        Finding& finding = findings.emplace_back(
            finding_from(is_inode_lock(lock_class) ? "inode-lock" : "lock-contention", waits));
        finding.summary =
            fmt::format("Threads {} {} for the kernel lock {}.", spinning ? "spin" : "wait",
                        per_second(waits.rate()), waits.most("lock"_label));
        const std::vector<std::string> holding = add_holder(scene, lock_class, waits, finding);
        if (contended.cost > std::exchange(finding.cost, contended.cost))
            finding.evidence.push_back(
                fmt::format("Each also moves cache lines between CPUs, so they cost about {}",
                            per_second(contended.cost)));
        if (contended.may_be_steal_time)
            finding.doubt = "That can be steal time: if vmstat shows none, see iolens locks " +
                            shell_word(lock_class);
        finding.place = lock_class;
        finding.trace = {"lock"_table, {{"class"_label, lock_class}}};
        finding.advice = advice_for(lock_class, spinning, holding);
        finding.command = "iolens locks " + shell_word(lock_class);
    }
}

bool is_link_of_a_lock(const Scene& scene, Wait wait, double rate) {
    const auto classes = contended_classes(scene);
    const Tally held =
        scene.with_everyone().tally("lock.holder"_table, [&](const Observed& holder) {
            return classes.contains(holder.label("class"_label)) &&
                   holder.label("state"_label) == "blocked" && holder.wait() == wait;
        });
    return held.rate() > rate / 2;
}

}  // namespace iolens
