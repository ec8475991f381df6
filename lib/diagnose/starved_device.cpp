// cpu-saturated, for a device that only seems slow: its kernel threads wait for a CPU.
#include "lib/diagnose/rivals.h"
#include "lib/diagnose/stall.h"

namespace iolens {
namespace {

// The ledger does not tell how long each wait for a CPU is. These are a few time slices, and many.
constexpr double kLongestMean = 10e6;
constexpr Duration kLongestWait = absl::Milliseconds(250);

/// Null unless that is a thread.
const Program* waker_of(const Ledger& ledger, const Spell& sleep) {
    const Spells& thread = ledger.of_thread(sleep.waker_tid);
    return sleep.waker_tid.empty() || thread.empty() ? nullptr : thread.front()->process;
}

bool is_woken_worker(const Spell& spell) {
    return spell.process->kernel && spell.is_idle() && !spell.waker.empty();
}

/// The kernel threads that the device, or whoever sends it requests, has woken.
void add_workers(const Period& period, const std::string& device, Names& tids) {
    const Names senders = period.queues.senders_to(device);
    for (const Spell* sleep : period.ledger.all().where(is_woken_worker)) {
        const Program* waker = waker_of(period.ledger, *sleep);
        if (sleep->device == device || (waker && senders.contains(waker->pid)))
            tids.emplace(sleep->tid);
    }
}

/// All the time of a device's workers, and of those that they pass work to.
Spells workers_of(const Inquiry& inquiry, const std::string& device) {
    Names first;
    add_workers(inquiry.now, device, first);
    // One that lacks a CPU hardly sleeps, and so may show no waker now.
    for (const Period* then : inquiry.baselines) add_workers(*then, device, first);
    Names all = first;
    const Spells& spells = inquiry.now.ledger.all();
    for (const Spell* sleep : spells.where(is_woken_worker))
        if (first.contains(sleep->waker_tid)) all.emplace(sleep->tid);
    return spells.where(
        [&](const Spell& spell) { return spell.process->kernel && all.contains(spell.tid); });
}

/// Of the workers' time, that which they wait for something other than the device, such as its
/// file.
Spells waits_for_its_store(const Period& now, const std::string& device, const Spells& workers) {
    const Names senders = now.queues.senders_to(device);
    return workers.where([&](const Spell& spell) {
        if (!spell.is_idle()) return spell.state == "blocked" && spell.device != device;
        // A kernel thread's wait for a FUSE server counts as idle, but it is brief.
        const Program* waker = waker_of(now.ledger, spell);
        return waker && !waker->kernel && !senders.contains(waker->pid) &&
               spell.measure->mean() < kLongestMean;
    });
}

/// Workers can wait for a CPU all the time beside a device that has a fault of its own.
bool may_be_slow_itself(const Inquiry& inquiry, const Finding& finding, const Spells& workers,
                        double held_up) {
    const Queues& queues = inquiry.now.queues;
    const std::string& device = finding.suspect_device;
    if (queues.traffic_on(device).latency() > kLongestMean || finding.longest > kLongestWait)
        return true;
    // Little of that shows, since a worker that is preempted is runnable while its store works.
    const Spells on_its_store = waits_for_its_store(inquiry.now, device, workers);
    if (inquiry.now.ledger.rate(on_its_store.time()) > held_up / 10) return true;
    // That disk may lie below it.
    return std::ranges::any_of(inquiry.findings, [&](const Finding& other) {
        return !other.suspect_device.empty() && !queues.is_software(other.suspect_device);
    });
}

void blame_cpus(const Ledger& ledger, const Spells& starved, double share, Finding& finding) {
    finding.cause = "cpu-saturated";
    finding.summary.insert(finding.summary.size() - 1,
                           ": the device's kernel threads wait for a CPU");
    const Program* victim =
        finding.sufferers.empty() ? nullptr : ledger.process(finding.sufferers.front().pid);
    const std::string role = victim ? victim->role : "";
    const Rivals rivals(ledger, role, {role});
    if (victim) finding.evidence.push_back(rivals.describe_use(victim->name()));
    const std::optional<ChainLink> root = rivals.have_most() ? rivals.blame(finding) : std::nullopt;
    finding.advice = fmt::format(
        "Limit what keeps the CPUs busy, or add some. Check {} only if it stays slow after that",
        finding.suspect_device);
    finding.command = Rivals::kCommand;
    finding.shows_others = true;
    if (finding.chain.empty()) return;
    const Program& worker = *starved.processes().front().first;
    finding.chain.push_back(
        {worker.comm, worker.pid, "cpu", "", "", share, worker.comm + ", in the wait cpu"});
    if (root) finding.chain.push_back(*root);
}

}  // namespace

void find_starved_devices(const Inquiry& inquiry) {
    const Period& now = inquiry.now;
    for (Finding& finding : inquiry.findings) {
        const std::string& device = finding.suspect_device;
        if (device.empty() || !now.queues.is_software(device)) continue;
        const Spells workers = workers_of(inquiry, device);
        const Spells starved =
            workers.where([](const Spell& spell) { return spell.wait == "cpu"; });
        const double rate = now.ledger.rate(starved.time());
        // Of one thread, since all that wait at once wait for the same worker.
        const double held_up =
            std::min(finding.cost, 1e9 * (finding.chain.empty() ? 1 : finding.chain.front().share));
        if (starved.empty() || rate < held_up / 2) continue;
        finding.evidence.push_back(fmt::format(
            "The kernel threads that work for {} wait {} for a CPU", device, per_second(rate)));
        if (!may_be_slow_itself(inquiry, finding, workers, held_up))
            blame_cpus(now.ledger, starved, std::min(rate / held_up, 1.0), finding);
    }
}

}  // namespace iolens
