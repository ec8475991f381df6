#include "lib/diagnose/chain.h"

#include "lib/base/text.h"
#include "lib/diagnose/crowding.h"

namespace iolens {
namespace {

constexpr size_t kMostLinks = 8;
// Of a wait's time: less is not who it waits for.
constexpr double kLeastShare = 0.3;

/// A thread, or all of a process's that take turns in waking someone.
struct Party {
    const Program* process;
    Spells spells;
    double share;  // of the last link's time
    bool owns;     // a lock that is still waited for
};

std::string describe_activity(const Spells& doing) {
    const std::string wait = doing.most(&Spell::wait), file = doing.most(&Spell::file);
    if (doing.front()->is_idle()) return ", asleep in " + doing.most(&Spell::syscall);
    if (wait == "running" || wait == "stopped") return ", " + wait;
    return fmt::format(", in the wait {}{}", wait, file.empty() ? "" : " on " + file);
}

class Follower {
  public:
    Follower(const Inquiry& inquiry, const Stall& stall, Finding& finding)
        : inquiry_(inquiry), ledger_(inquiry.now.ledger), stall_(stall), finding_(finding) {}

    void follow() {
        Spells waits = stall_.spells;
        add_link(*stall_.process, waits, stall_.share);
        seen_.insert(waits.most(&Spell::tid));
        bool all_own = true;
        while (finding_.chain.size() < kMostLinks) {
            const std::optional<Party> next = whom(waits);
            if (!next) break;
            all_own &= next->owns;
            const std::string tid = next->spells.most(&Spell::tid);
            if (!seen_.insert(tid).second) {
                if (all_own && finding_.chain.size() > 1 && ledger_.hang_in(waits))
                    note_deadlock(*next);
                break;
            }
            waits = main_activity(next->spells);
            add_link(*next->process, waits, next->share);
            if (!next->process->kernel && (next->process->role != stall_.process->role ||
                                           next->owns || !is_for_a_disk(stall_.wait)))
                root_ = next->process;
            if (waits.front()->is_idle() || waits.front()->is_running()) break;
        }
        if (root_ &&
            (root_ != stall_.process ||
             (finding_.cause != "app-wait" && finding_.cause != "user-lock")) &&
            (finding_.culprit.empty() || root_->role != stall_.process->role))
            finding_.culprit = root_->who();
        finding_.is_imposed |= root_ && root_->role != stall_.process->role;
        if (is_for_a_disk(waits.most(&Spell::wait))) enter_device(waits);
        if (finding_.chain.size() > 1) blame_what_holds_up(inquiry_, waits, finding_);
    }

  private:
    void add_link(const Program& process, const Spells& doing, double share) {
        const std::string comm = doing.most(&Spell::comm), tid = doing.most(&Spell::tid);
        const bool of_a_thread = comm != process.comm && !finding_.chain.empty();
        ChainLink link{of_a_thread ? comm : process.name(),
                       process.pid,
                       doing.most(&Spell::wait),
                       doing.most(&Spell::file),
                       "",
                       share};
        link.text = process.kernel ? link.comm
                                   : fmt::format("{} ({})", link.comm,
                                                 of_a_thread ? "thread " + tid : process.pid);
        if (!finding_.chain.empty() && !link.comm.starts_with("jbd2/"))
            link.text += describe_activity(doing);
        finding_.chain.push_back(std::move(link));
    }

    std::optional<Party> party_in(const Spells& waits, Spells::Field field) const {
        const auto process_of = [&](const Spell& wait) {
            const Spells& other = ledger_.of_thread(wait.*field);
            return (wait.*field).empty() || other.empty() ? "" : other.front()->process->role;
        };
        const auto parties = waits.by(process_of);
        if (parties.empty()) return std::nullopt;
        const Spells& through = parties.front().second;
        const Spells& thread = ledger_.of_thread(through.most(field));
        const bool owns = field == &Spell::holder_tid;
        // An owner is seen only in waits that a drain meets, so it need not be in much of the time.
        const double share = through.time() / waits.time();
        if (share < (owns ? kLeastShare / 3 : kLeastShare)) return std::nullopt;
        // A file lock is a process's.
        const bool whole = owns && through.most(&Spell::wait) == "file-lock";
        const Program* process = thread.front()->process;
        return Party{process, whole ? ledger_.of_process(process->pid) : thread, share, owns};
    }

    /// Who the waits are for, unless that is a device or nobody that is known.
    std::optional<Party> whom(const Spells& waits) const {
        const std::string wait = waits.most(&Spell::wait);
        if (wait == "journal")
            return keeper_of_journal(
                waits.where([](const Spell& one) { return one.wait == "journal"; }));
        // Whoever ends a wait for memory has finished some writeback, and is not its cause.
        if (is_for_a_disk(wait) || wait == "io-limit" || wait == "dirty-limit" ||
            wait == "reclaim" || wait == "frozen" || wait == "nfs" || wait == "stopped")
            return std::nullopt;
        std::optional<Party> owner = party_in(waits, &Spell::holder_tid),
                             waker = party_in(waits, &Spell::waker_tid);
        if (owner && (!waker || waker->process == owner->process || owner->share >= waker->share ||
                      waker->process->role == waits.front()->process->role))
            return owner;
        if (!waker && (wait == "pipe" || wait == "socket" || wait == "terminal"))
            return peer_of(waits);
        if (waker || wait != "timer") return waker;
        return busiest_sibling(waits);
    }

    /// A reader that has stopped wakes nobody. It is the one process that the writer used to wake
    /// in that way.
    std::optional<Party> peer_of(const Spells& waits) const {
        const std::string tid = waits.most(&Spell::tid), wait = waits.most(&Spell::wait);
        std::vector<const Period*> periods = {&inquiry_.now};
        if (!inquiry_.baselines.empty()) periods.push_back(inquiry_.baselines.front());
        Names peers;
        for (const Period* period : periods)
            for (const Spell* spell : period->ledger.all())
                if (spell->waker_tid == tid && spell->is_idle() &&
                    (spell->wait == wait || spell->wait == "poll"))
                    peers.insert(spell->process->pid);
        const Program* peer = peers.size() == 1 ? ledger_.process(*peers.begin()) : nullptr;
        if (!peer || ledger_.of_process(peer->pid).empty()) return std::nullopt;
        return Party{peer, ledger_.of_process(peer->pid), 1, false};
    }

    /// ext4 has a thread for it, which in turn waits for the disk, or for whoever holds a handle.
    std::optional<Party> keeper_of_journal(const Spells& waits) const {
        std::optional<Party> waker = party_in(waits, &Spell::waker_tid);
        if (waits.front()->process->kernel)
            return waker && !waker->process->kernel ? waker : std::nullopt;
        if (waker && (waker->process->comm.starts_with("jbd2/") ||
                      waker->process->comm.starts_with("btrfs-transact")))
            return waker;
        return std::nullopt;
    }

    /// A program that makes its own threads sleep does so for those that are behind.
    std::optional<Party> busiest_sibling(const Spells& waits) const {
        const Program* process = waits.front()->process;
        const auto threads = ledger_.of_process(process->pid).by([&](const Spell& spell) {
            return spell.is_idle() || seen_.contains(spell.tid) ? "" : std::string(spell.tid);
        });
        if (threads.empty()) return std::nullopt;
        return Party{process, ledger_.of_thread(threads.front().first), 1, false};
    }

    /// What keeps it from being done: its largest wait or its work or, failing those, its sleep.
    Spells main_activity(const Spells& spells) const {
        const auto kinds = spells.by([](const Spell& spell) {
            if (spell.is_idle()) return std::string();
            return spell.state == "blocked"
                       ? (is_for_a_disk(spell.wait) ? "disk" : std::string(spell.wait))
                       : std::string(spell.wait);
        });
        const double enough = kLeastShare * stall_.share * stall_.spells.front()->lifetime;
        if (!kinds.empty() && kinds.front().second.time() >= enough) return kinds.front().second;
        const auto sleeps = spells.by([](const Spell& spell) {
            return spell.is_idle() && spell.wait != "work" ? std::string(spell.wait) : "";
        });
        return !sleeps.empty()  ? sleeps.front().second
               : !kinds.empty() ? kinds.front().second
                                : spells;
    }

    void note_deadlock(const Party& first) {
        finding_.is_deadlock = true;
        finding_.place = fmt::to_string(fmt::join(seen_, " "));
        finding_.summary = "Deadlock: " + finding_.summary;
        finding_.evidence.push_back(
            fmt::format("The owners form a cycle, back to {}, so none of them will go on",
                        first.process->who()));
        finding_.advice =
            "End one of the processes in the chain, and make them take these locks in one order";
    }

    void enter_device(const Spells& waits) {
        const std::string device = inquiry_.now.queues.device_of(waits);
        if (device.empty()) return;
        // The journal's thread has no I/O of its own: what is foreign is so to the victim.
        const Queue queue = inquiry_.now.queues.queue(
            device, waits.front()->process->kernel ? stall_.spells : waits);
        const Traffic all = queue.all();
        finding_.chain.push_back({.wait = all.main_op(),
                                  .device = device,
                                  .share = 1,
                                  .text = all.depth == 0
                                              ? device
                                              : fmt::format("{}, with {:.1f} in flight: {}", device,
                                                            all.depth, queue.describe_ops())});
        if (crowding_of(inquiry_, stall_, queue) != Crowding::kToBlame) return;
        finding_.is_imposed = true;
        for (const Tenant& tenant : queue.others) {
            const Program& process = tenant.process;
            const std::string place = tenant.traffic.main_place(),
                              op = plural_of_op(tenant.traffic.main_op());
            const std::string who =
                process.pid.empty()
                    ? "the kernel"
                    : process.who() + (tenant.processes > 1
                                           ? fmt::format(" and {} more", tenant.processes - 1)
                                           : "");
            finding_.evidence.push_back(fmt::format(
                "{:.0f}% of the queue is {} by {}{}: {} a second and {}/s{}",
                100 * tenant.traffic.depth / all.depth, op, who,
                process.cgroup.size() > 1 ? ", in the cgroup " + process.cgroup : "",
                format_rate(tenant.traffic.requests), format_bytes(tenant.traffic.bytes),
                place.empty() ? "" : ", of " + place));
            if (&tenant != queue.others.data()) continue;
            finding_.chain.push_back(
                {process.name(), process.pid, tenant.traffic.main_op(), place, device,
                 tenant.traffic.depth / all.depth,
                 fmt::format("{} by {}{}", op, who, place.empty() ? "" : ", of " + place)});
            if (!process.pid.empty()) finding_.culprit = who;
        }
    }

    const Inquiry& inquiry_;
    const Ledger& ledger_;
    const Stall& stall_;
    Finding& finding_;
    Names seen_;  // threads
    const Program* root_ = nullptr;
};

}  // namespace

void follow_chain(const Inquiry& inquiry, const Stall& stall, Finding& finding) {
    Follower(inquiry, stall, finding).follow();
}

}  // namespace iolens
