// inode-lock and lock-contention.
#include "lib/base/text.h"
#include "lib/diagnose/scene.h"
#include "lib/query/locks.h"

namespace iolens {
namespace {

// Per second. Each moves a cache line, which costs more than the spin that is timed. A busy
// driver's or run queue's lock stays under this.
constexpr double kSpinsWorthMentioning = 60'000;

bool spins(const std::string& type) {
    return type == "spinlock" || type.starts_with("rwlock:");
}

/// A virtual CPU also spins while the hypervisor does not run the holder's, which is not the lock's
/// fault. Such spins are few and long.
bool may_be_steal_time(const Tally& waits) {
    constexpr uint64_t kLongestHoldNs = 10'000;
    constexpr double kWholeCpu = 1e9;
    const auto usual = static_cast<double>(std::min(waits.measure().quantile(0.5), kLongestHoldNs));
    const double events = waits.events_per_second();
    return waits.rate() < kWholeCpu && events < kSpinsWorthMentioning &&
           events * usual < kWorthMentioning &&
           std::ranges::any_of(
               waits.stack(), [](const std::string& frame) { return frame.starts_with("__pv_"); });
}

bool matters(const Tally& waits) {
    if (!spins(waits.most("type"))) return waits.rate() >= kWorthMentioning;
    // One long spin is no contention.
    const Measure& measure = waits.measure();
    const double longest = static_cast<double>(measure.max) / static_cast<double>(measure.sum);
    return waits.events_per_second() >= kSpinsWorthMentioning ||
           waits.rate() * (1 - longest) >= kWorthMentioning;
}

std::map<std::string, Tally> contended_classes(const Scene& scene) {
    auto classes = scene.tally_by("lock", [](const Observed& wait) {
        return wait.is_user() || spins(wait.label("type")) ? wait.label("class") : "";
    });
    std::erase_if(classes, [](const auto& entry) { return !matters(entry.second); });
    return classes;
}

std::string activity_of(const Observed& holder) {
    if (holder.label("state") != "blocked")
        return holder.label("state") == "running" ? "running" : "waiting for a CPU";
    return fmt::format("waiting for {}", wait_name(holder.wait()));
}

void add_holder(const Scene& scene, const std::string& lock_class, const Tally& waits,
                Finding& finding) {
    const auto activities =
        scene.with_everyone().tally_by("lock.holder", [&](const Observed& holder) {
            return holder.label("class") == lock_class ? activity_of(holder) : "";
        });
    const auto most = std::ranges::max_element(
        activities, {}, [](const auto& entry) { return entry.second.rate(); });
    if (most == activities.end()) {
        finding.culprit = waits.most("holder");
        return;
    }
    std::vector<std::string> frames = most->second.stack();
    frames.resize(std::min<size_t>(frames.size(), 6));
    finding.culprit = most->second.who();
    finding.evidence.push_back(fmt::format("Its holder spent {} {}, in {}",
                                           per_second(most->second.rate()), most->first,
                                           fmt::join(frames, " < ")));
}

std::string advice_for(const std::string& lock_class, bool spinning) {
    if (is_inode_lock(lock_class))
        return "Allocate the file beforehand, so that writes neither extend it nor fill holes; use "
               "aligned direct I/O, or spread the work over more files";
    if (lock_class.starts_with("kioctx")) return "Give each thread an AIO context of its own";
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
    for (const auto& [lock_class, waits] : contended_classes(scene)) {
        const bool spinning = spins(waits.most("type"));
        Finding& finding = findings.emplace_back(
            finding_from(is_inode_lock(lock_class) ? "inode-lock" : "lock-contention", waits));
        finding.summary =
            fmt::format("Threads {} {} for the kernel lock {}.", spinning ? "spin" : "wait",
                        per_second(waits.rate()), waits.most("lock"));
        add_holder(scene, lock_class, waits, finding);
        if (spinning && may_be_steal_time(waits))
            finding.doubt = "That can be steal time: if vmstat shows none, see iolens locks " +
                            shell_word(lock_class);
        finding.advice = advice_for(lock_class, spinning);
        finding.command = "iolens locks " + shell_word(lock_class);
    }
}

bool is_link_of_a_lock(const Scene& scene, Wait wait, const Tally& waits) {
    const auto classes = contended_classes(scene);
    const Tally held = scene.with_everyone().tally("lock.holder", [&](const Observed& holder) {
        return classes.contains(holder.label("class")) && holder.label("state") == "blocked" &&
               holder.wait() == wait;
    });
    return held.rate() > waits.rate() / 2;
}

}  // namespace iolens
