// cpu-throttled, cpu-saturated and cpu-stolen.
#include "lib/base/text.h"
#include "lib/diagnose/rivals.h"
#include "lib/diagnose/stall.h"

namespace iolens {
namespace {

void report_quota(const Inquiry& inquiry, const Stall& stall) {
    const KnownFacts& facts = inquiry.now.facts;
    Finding finding = inquiry.describe(stall, "cpu-throttled", "its cgroup's CPU quota");
    finding.advice = "Raise the CPU limit of its cgroup, or of one above it";
    const std::vector<Limit> limits = facts.limits(*stall.process, "cpu");
    if (!limits.empty()) {
        const Limit limit = std::ranges::max(limits, {}, [&](const Limit& one) {
            return facts.growth("cpu.stat.nr_throttled", one.cgroup);
        });
        const std::string period = facts.setting("cpu.cfs_period_us", limit.cgroup);
        finding.evidence.push_back(limit.text() +
                                   (period.empty() ? "" : ", in each period of " + period));
        if (const uint64_t periods = facts.growth("cpu.stat.nr_periods", limit.cgroup))
            finding.evidence.push_back(
                fmt::format("It was throttled in {} of {} periods",
                            facts.growth("cpu.stat.nr_throttled", limit.cgroup), periods));
        finding.advice = fmt::format("Raise {} of {} from {}, or take the limit away", limit.name,
                                     limit.cgroup, limit.value);
    }
    inquiry.report(stall, std::move(finding));
}

/// The roles that wake this one, or that it wakes: they work for each other.
Names partners_of(const Ledger& ledger, const std::string& role) {
    Names partners = {role};
    for (const Spell* spell : ledger.all()) {
        const Spells& waker = ledger.of_thread(spell->waker_tid);
        if (spell->waker_tid.empty() || waker.empty() || spell->measure->count < 10) continue;
        if (spell->process->role == role) partners.insert(waker.front()->process->role);
        if (waker.front()->process->role == role) partners.insert(spell->process->role);
    }
    return partners;
}

void judge_run_queue(const Inquiry& inquiry, const Stall& stall) {
    constexpr double kLeastShare = 0.25;
    if (stall.share < kLeastShare || stall.now.pace < stall.now.cpus / 2 || !stall.is_large() ||
        stall.cost < kWorthMentioning)
        return;
    const Ledger& ledger = inquiry.now.ledger;
    const Rivals rivals(ledger, stall.process->role, partners_of(ledger, stall.process->role));
    const bool crowded = rivals.are_busy() && (rivals.have_most() || stall.is_commoner());
    if (!crowded && !stall.is_commoner()) {
        inquiry.healthy.push_back(
            fmt::format("{} waits {} for a CPU, which its own work keeps busy",
                        stall.process->name(), per_second(stall.cost)));
        return;
    }

    Finding finding = inquiry.describe(stall, "cpu-saturated", "a CPU");
    finding.evidence.push_back(rivals.describe_use("It"));
    const std::optional<ChainLink> root = crowded ? rivals.blame(finding) : std::nullopt;
    finding.advice =
        crowded ? "Give it a higher cpu.weight or CPUs of its own, or limit the others"
                : "Run fewer threads at once, or give it more CPUs; check its affinity and cpuset";
    finding.command = Rivals::kCommand;
    finding.shows_others = true;
    const size_t known = inquiry.findings.size();
    inquiry.report(stall, std::move(finding));
    if (root && inquiry.findings.size() > known) inquiry.findings.back().chain.push_back(*root);
}

}  // namespace

void judge_cpu_stall(const Inquiry& inquiry, const Stall& stall) {
    if (stall.kind == "cpu") return judge_run_queue(inquiry, stall);
    if (stall.is_large() || (stall.is_commoner() && stall.now.pace >= 0.02))
        report_quota(inquiry, stall);
}

/// Stolen time is in `running`, and only its total for the host is known.
void find_stolen_time(const Inquiry& inquiry) {
    constexpr double kLeastShare = 0.3;
    const Ledger& ledger = inquiry.now.ledger;
    const Spells running = ledger.all().where(&Spell::is_running);
    const double share =
        std::min(1e3 * static_cast<double>(inquiry.now.facts.growth("steal_usec")) /
                     std::max(running.time(), 1.0),
                 1.0);
    const auto roles = running.by([](const Spell& spell) {
        return spell.chosen && !spell.process->kernel ? spell.process->role : "";
    });
    if (share < kLeastShare || roles.empty()) return;
    Stall stall =
        inquiry.measure(roles.front().second, "running", "host",
                        [](const Period&, const Spell& spell) { return spell.is_running(); });
    if (stall.share < 0.5 || stall.cost * share < 2 * kWorthMentioning) return;
    stall.cost *= share;
    stall.share *= share;
    stall.usual.reset();
    Finding finding =
        inquiry.describe(stall, "cpu-stolen", "the hypervisor to run its virtual CPU");
    finding.evidence.push_back(fmt::format(
        "Steal time is {:.0f}% of the time that threads run, on the whole host", 100 * share));
    finding.advice =
        "Move the virtual machine, or give it dedicated CPUs; on a burstable one, check its "
        "credits";
    finding.command = "iolens timeline -e fact.counter --where fact=steal_usec";
    finding.shows_others = true;
    inquiry.report(stall, std::move(finding));
}

}  // namespace iolens
