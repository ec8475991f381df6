// Every wait that is for neither a disk nor a CPU. One that no cause knows is `blocked`.
#include "lib/base/text.h"
#include "lib/diagnose/stall.h"

namespace iolens {
namespace {

struct Kind {
    std::string_view wait;
    const char* cause;
    const char* what;
    const char* advice;
    const char* patterns = "";  // that tell more of it
};

// The last is for any other.
constexpr Kind kKinds[] = {
    {"kernel-lock", "lock-contention", "a kernel lock",
     "Shorten what the holder does under it, or let fewer threads share that object",
     "inode-lock lock-contention"},
    {"user-lock", "user-lock", "a mutex of its own",
     "Do less under that mutex, or split what it guards", "user-lock"},
    {"io-limit", "io-throttled", "its cgroup's I/O limit",
     "Raise io.max (or blkio.throttle.*) of the cgroup", "io-throttled"},
    {"dirty-limit", "dirty-throttling", "dirty pages to be written",
     "Write less or to a faster device; for bursts, raise vm.dirty_bytes, the device's "
     "bdi/max_ratio or the cgroup's memory",
     "dirty-throttling"},
    {"reclaim", "memory-reclaim", "memory to be freed",
     "Give the host more memory, or keep streaming I/O out of the page cache", "memory-reclaim"},
    {"swap", "swapping", "its memory to be read back from swap",
     "Give the host more memory, or keep this process out of swap with memory.swap.max or mlock"},
    {"file-lock", "file-lock", "a file lock",
     "Let the holder release the lock before it does anything slow, or lock less at once"},
    {"frozen", "fs-frozen", "a frozen file system",
     "End the snapshot or backup that froze it, or run fsfreeze --unfreeze"},
    {"fuse", "fuse-wait", "a FUSE server",
     "Speed up what the server is doing, at the end of the chain, or ask less of it"},
    {"nfs", "nfs-wait", "an NFS server",
     "Check the server and the network to it, and the retransmissions in nfsstat -c"},
    {"pipe", "blocked", "room in a pipe",
     "Make the reader faster, or write to the pipe without blocking"},
    {"socket", "blocked", "a socket's peer", "Find why the peer does not read or accept"},
    {"terminal", "blocked", "room on a terminal",
     "Write less to the terminal, or see whether its output is stopped"},
    {"child", "blocked", "a child of vfork to start its program",
     "Find what the child waits for, with iolens threads"},
    {"stopped", "blocked", "the end of a stop by a signal, a debugger or its cgroup's freezer",
     "Send it SIGCONT, detach the debugger, or thaw its cgroup"},
    {"", "blocked", "something that iolens has no name for", "See in the stack what it waits for"}};

const Prefixes kDirectoryCalls(
    "open creat$ mkdir unlink rename rmdir$ link symlink getdents stat newfstatat$ lstat$ access$ "
    "faccessat mknod");

/// It may have exited, and the freeze may be older than the range.
void name_freezer(const Inquiry& inquiry, const Stall& stall, Finding& finding) {
    static const Prefixes freezing("freeze_super bdev_freeze freeze_bdev");
    std::vector<const Period*> periods = {&inquiry.now};
    if (!inquiry.baselines.empty()) periods.push_back(inquiry.baselines.front());
    for (const Period* period : periods) {
        const Spells freezes = period->ledger.all().where([&](const Spell& spell) {
            return !spell.process->kernel &&
                   (spell.mount.empty() || spell.mount == stall.mount || spell.mount == "/dev") &&
                   has_kernel_frame(period->ledger.profile.dictionary, spell.stack, freezing);
        });
        if (freezes.empty()) continue;
        finding.culprit = freezes.processes().front().first->who();
        finding.evidence.push_back(finding.culprit + " froze it");
        return;
    }
}

void name_kernel_lock(const Inquiry& inquiry, const Stall& stall, Finding& finding) {
    const Tally waits = inquiry.scene.tally("lock"_table, [&](const Observed& wait) {
        return wait.label("pid"_label) == stall.process->pid &&
               wait.label("type"_label) != "spinlock";
    });
    if (waits.rate() == 0) return;
    if (is_inode_lock(waits.most("class"_label))) finding.cause = "inode-lock";
    finding.evidence.push_back("The lock is " + waits.most("lock"_label));
    finding.command = "iolens locks " + shell_word(waits.most("class"_label));
}

void add_facts(const Inquiry& inquiry, const Stall& stall, Finding& finding) {
    const KnownFacts& facts = inquiry.now.facts;
    if (stall.kind == "reclaim" || stall.kind == "swap")
        note_memory_limit(inquiry, *stall.process, finding);
    if (stall.kind == "frozen" && !stall.mount.empty())
        finding.advice += " " + shell_word(stall.mount);
    if (const std::string source = facts.setting("mount.source", stall.mount);
        stall.kind == "nfs" && !source.empty())
        finding.evidence.push_back(fmt::format("{} is {}, mounted {}", stall.mount, source,
                                               facts.setting("mount.options", stall.mount)));
    if (stall.kind == "fuse" && !stall.mount.empty())
        finding.evidence.push_back("The mount is " + stall.mount);
    if (finding.cause == "inode-lock" && kDirectoryCalls.match(stall.syscall))
        finding.advice =
            "The lock is a directory's: spread the files over more directories, or create, rename "
            "and list fewer of them at once";
    if (stall.kind != "io-limit") return;
    const std::vector<Limit> limits = facts.limits(*stall.process, "blkio");
    for (const Limit& limit : limits) finding.evidence.push_back(limit.text());
    if (!limits.empty())
        finding.advice = fmt::format("Raise {} of {}, or take the limit away", limits.front().name,
                                     limits.front().cgroup);
}

/// A limit's queue is seen without its tasks where function hooks are refused.
Finding* pattern_of(const Inquiry& inquiry, const Stall& stall, const Kind& kind) {
    if (Finding* finding = inquiry.pattern_for(stall, Prefixes(kind.patterns))) return finding;
    if (stall.kind != "io-limit" || !stall.matters()) return nullptr;
    const std::string device = inquiry.now.queues.device_of(stall.spells);
    const auto queue = std::ranges::find_if(inquiry.findings, [&](const Finding& one) {
        return one.of_a_pattern && one.cause == "io-throttled" &&
               (one.place == device || (device.empty() && one.sufferers.empty()));
    });
    if (queue == inquiry.findings.end()) return nullptr;
    queue->cost = std::max(queue->cost, stall.cost);
    queue->doubt.clear();
    std::erase_if(queue->evidence, [](const std::string& line) {
        return line.starts_with("Without function hooks");
    });
    return &*queue;
}

}  // namespace

bool note_memory_limit(const Inquiry& inquiry, const Program& process, Finding& finding) {
    const KnownFacts& facts = inquiry.now.facts;
    for (Limit limit : facts.limits(process, "memory")) {
        const uint64_t hits = facts.growth(limit.name == "memory.high"  ? "memory.events.high"
                                           : limit.name == "memory.max" ? "memory.events.max"
                                                                        : "memory.failcnt",
                                           limit.cgroup);
        // Under v1, a limit that is reached through the charge for swap counts no failure.
        const uint64_t refaults =
            facts.growth("memory.stat.workingset_refault_file", limit.cgroup) +
            facts.growth("memory.stat.workingset_refault_anon", limit.cgroup);
        if (!hits && (!refaults || limit.name != "memory.limit_in_bytes")) continue;
        limit.value = format_bytes(std::strtod(limit.value.c_str(), nullptr));
        finding.evidence.push_back(limit.text() +
                                   (hits ? ", and was reached " + plural(hits, "time") : ""));
        finding.advice = fmt::format("Raise {} of {} from {}, or let the processes in it use less",
                                     limit.name, limit.cgroup, limit.value);
        return true;
    }
    return false;
}

void blame_what_holds_up(const Inquiry& inquiry, const Spells& waits, Finding& finding) {
    const std::string wait = waits.most(&Spell::wait);
    if (wait != "frozen" && wait != "stopped" && wait != "io-limit" && wait != "cpu-limit") return;
    const Stall stall =
        inquiry.measure(waits, wait, "", [](const Period&, const Spell&) { return false; });
    finding.is_imposed = true;
    if (wait != "stopped") finding.culprit.clear();
    if (wait == "cpu-limit") {
        for (const Limit& limit : inquiry.now.facts.limits(*stall.process, "cpu"))
            finding.evidence.push_back(limit.text());
        finding.advice = "Raise the CPU limit of " + stall.process->who();
        return;
    }
    finding.advice = std::ranges::find(kKinds, wait, &Kind::wait)->advice;
    if (wait == "stopped")
        finding.advice = fmt::format("{} is stopped. {}", stall.process->who(), finding.advice);
    if (wait == "frozen") name_freezer(inquiry, stall, finding);
    add_facts(inquiry, stall, finding);
}

void judge_other_stall(const Inquiry& inquiry, const Stall& stall) {
    constexpr double kBriskServer = 5e6;
    const Kind& kind = *std::ranges::find(kKinds, std::end(kKinds) - 1, stall.kind, &Kind::wait);
    if (stall.kind == "frozen")
        std::erase_if(inquiry.findings, [](const Finding& one) {
            return one.of_a_pattern && one.place == "sb_writers";
        });
    if (Finding* known = pattern_of(inquiry, stall, kind)) {
        if (known->chain.empty()) add_facts(inquiry, stall, *known);
        return inquiry.attach(stall, *known);
    }
    const bool of_a_holder =
        (stall.kind == "dirty-limit" &&
         is_link_of_a_lock(inquiry.scene, Wait::kDirty, stall.cost)) ||
        (stall.kind == "reclaim" && is_link_of_a_lock(inquiry.scene, Wait::kReclaim, stall.cost));
    if (!stall.matters() || of_a_holder ||
        (stall.cost < kWorthMentioning / 2 && !stall.is_halt() && !stall.has_grown() &&
         stall.spells.time() < 1e9))
        return;
    const bool served =
        (stall.kind == "fuse" || stall.kind == "nfs") && stall.now.mean < kBriskServer;
    const bool paced = stall.kind == "pipe" || stall.kind == "socket" || stall.kind == "terminal";
    if ((served || paced) && stall.is_steady() && !stall.is_slower(2) && !stall.is_halt()) {
        inquiry.healthy.push_back(fmt::format(
            "{} waits {} for {}, {} at a time, much as in the baseline", stall.process->name(),
            per_second(stall.cost), kind.what, format_nanoseconds(stall.now.mean)));
        return;
    }

    Finding finding = inquiry.describe(stall, kind.cause, kind.what);
    if (kind.wait.empty() && !finding.stack.empty() && stall.kind != "unsampled")
        finding =
            inquiry.describe(stall, kind.cause,
                             fmt::format("the kernel, at {}",
                                         fmt::join(finding.stack | std::views::take(3), " < ")));
    finding.advice = kind.advice;
    if (stall.kind == "pipe" && stall.syscall.starts_with("open")) {
        finding = inquiry.describe(stall, kind.cause, "the other end of a FIFO");
        finding.advice = "Start the process that should open its other end";
    }
    if (stall.kind == "frozen") name_freezer(inquiry, stall, finding);
    if (stall.kind == "kernel-lock") name_kernel_lock(inquiry, stall, finding);
    add_facts(inquiry, stall, finding);
    inquiry.report(stall, std::move(finding));
}

}  // namespace iolens
