// Waits for a block device. They are healthy while it serves the waiter's own requests at its usual
// pace.
#include "lib/base/text.h"
#include "lib/diagnose/crowding.h"

namespace iolens {
namespace {

const Prefixes kSyncCalls("fsync$ fdatasync$ sync msync$");

struct Naming {
    const char* cause;
    std::string what;
};

bool is_commit(const Spell& spell) {
    return spell.wait == "journal";
}

Naming name_of(const Stall& stall, const std::string& device, bool crowded) {
    const std::string disk = device.empty() ? "the device" : device;
    const std::string disk_unless_named = crowded ? "the device" : disk;
    if (stall.wait == "journal") {
        // The stall's cost has its other waits for that device too.
        const bool alone = stall.spells.where(is_commit).time() > 0.95 * stall.spells.time();
        return {"journal-wait",
                fmt::format("the file system's journal{}", alone ? "" : " and other I/O")};
    }
    if (kSyncCalls.match(stall.syscall) || stall.wait == "flush" ||
        (stall.wait == "writeback" && stall.syscall.find("write") != std::string::npos))
        return {"sync-wait", "its writes to reach " + disk_unless_named};
    if (stall.wait == "wbt")
        return {"writeback-throttled", "writeback throttling (wbt) on " + disk};
    if (crowded) return {"noisy-neighbour", disk};
    if (stall.wait == "tag") return {"tag-exhaustion", "a free request on " + disk};
    return {stall.wait == "cache-miss" ? "cache-miss" : "blocked",
            stall.wait == "cache-miss" ? "reads from " + disk : "I/O on " + disk};
}

/// No disk takes this long for a request that it has to itself.
bool is_slow_by_any_standard(const Traffic& traffic) {
    constexpr double kLongestSeek = 0.03, kLeastBytesPerSecond = 10e6;
    if (traffic.requests == 0 || traffic.main_op() == "discard") return false;
    const double busy = std::min(traffic.depth, 1.0);
    return busy > kLongestSeek * traffic.requests + traffic.bytes / kLeastBytesPerSecond;
}

class DiskJudge {
  public:
    DiskJudge(const Inquiry& inquiry, const Stall& stall)
        : inquiry_(inquiry),
          facts_(inquiry.now.facts),
          stall_(stall),
          device_(inquiry.now.queues.device_of(stall.spells)),
          queue_(inquiry.now.queues.queue(device_, stall.spells)),
          crowding_(crowding_of(inquiry, stall, queue_)) {}

    void judge() {
        if (adopt("stuck-io") || (stall_.syscall == "io_submit" && adopt("blocking-submit")))
            return;
        if (is_limited()) {
            Stall limited = stall_;
            limited.kind = "io-limit";
            return judge_other_stall(inquiry_, limited);
        }
        const bool crowded = stall_.matters() && crowding_ == Crowding::kToBlame;
        if (stall_.matters() && ((!crowded && find_buffered_submits()) || find_refaults(crowded)))
            return;
        if (crowded) return blame_neighbours();
        if (crowding_ == Crowding::kAsBefore) clear_neighbours();
        const bool named =
            adopt("slow-device noisy-neighbour") || adopt("tag-exhaustion writeback-throttled");
        if (!stall_.matters()) return;
        if (!named && find_trouble_of_its_own()) return;
        if (!find_journal() && !named && stall_.is_large()) note_healthy();
    }

  private:
    /// A sync waits for whichever of its cgroup's writes the limit holds back.
    bool is_limited() const {
        const Traffic all = queue_.all();
        return stall_.matters() && stall_.now.mean * all.requests > 3e9 * all.depth &&
               !facts_.limits(*stall_.process, "blkio").empty() &&
               std::ranges::any_of(inquiry_.findings, [&](const Finding& one) {
                   return one.cause == "io-throttled" && one.place == device_;
               });
    }

    bool adopt(const char* causes) const {
        Finding* finding = inquiry_.pattern_for(stall_, Prefixes(causes));
        if (!finding) return false;
        if (finding->cause == "noisy-neighbour" && stall_.is_large()) restate_cost(*finding);
        inquiry_.attach(stall_, *finding);
        if (finding->cause == "tag-exhaustion") quote_queue("nr_requests", *finding);
        if (finding->cause == "writeback-throttled") quote_queue("wbt_lat_usec", *finding);
        // A deeper queue only moves the wait, if the one that there is takes long to drain.
        const Traffic all = queue_.all();
        if (finding->cause == "tag-exhaustion" && all.depth > 0.02 * all.requests)
            finding->advice =
                "The device is at its limit, so a deeper queue would not help: send it less at "
                "once, or use a faster one";
        return true;
    }

    /// A loud neighbour leaves the victim's requests few samples, but its threads' time is exact.
    void restate_cost(Finding& finding) const {
        const size_t rest = finding.summary.rfind(fmt::format(" on {}, behind ", device_));
        if (rest == std::string::npos) return;
        if (!finding.chain.empty()) {  // a costlier stall has done this
            finding.cost += stall_.cost;
            return;
        }
        finding.cost = stall_.cost;
        finding.summary.replace(
            0, rest, fmt::format("{} waits {}", stall_.process->name(), per_second(stall_.cost)));
    }

    void quote_queue(const std::string& setting, Finding& finding) const {
        const std::string value = facts_.setting("queue." + setting, device_);
        const std::string line = fmt::format("queue/{} of {} is {}", setting, device_, value);
        if (!value.empty() && std::ranges::count(finding.evidence, line) == 0)
            finding.evidence.push_back(line);
    }

    /// What the patterns saw of the same waits is now told better.
    void drop(const char* causes) const {
        while (const Finding* finding = inquiry_.pattern_for(stall_, Prefixes(causes)))
            inquiry_.findings.erase(inquiry_.findings.begin() +
                                    (finding - inquiry_.findings.data()));
    }

    /// The pattern knows only the last baseline. What it found on another device stands.
    void clear_neighbours() const {
        std::erase_if(inquiry_.findings, [&](const Finding& one) {
            return one.cause == "noisy-neighbour" && one.chain.empty() &&
                   allows(one.trace.where, "device"_label, device_) &&
                   std::ranges::count(one.sufferers, stall_.process->pid, &Sufferer::pid) > 0;
        });
    }

    /// Whatever the cache holds, native AIO should not wait for it.
    bool find_buffered_submits() const {
        if (stall_.syscall != "io_submit" || stall_.wait != "cache-miss") return false;
        Finding finding = inquiry_.describe(stall_, "blocking-submit", "the page cache");
        finding.advice = "Open the file with O_DIRECT: native AIO is synchronous without it";
        inquiry_.report(stall_, std::move(finding));
        return true;
    }

    bool find_refaults(bool crowded) const {
        const Spells misses =
            stall_.spells.where([](const Spell& spell) { return spell.wait == "cache-miss"; });
        if (misses.time() < stall_.spells.time() / 3) return false;
        std::map<std::string, Tally> reads =
            inquiry_.scene.with_everyone().tally_by("cache"_table, [&](const Observed& read) {
                const Program* process = inquiry_.now.ledger.process(read.label("pid"_label));
                return process && process->role == stall_.process->role
                           ? read.label("refault"_label)
                           : "";
            });
        const double again = reads["yes"].rate(), all = again + reads["no"].rate();
        const Stall stall = inquiry_.measure(
            misses, "disk", stall_.place,
            [](const Period&, const Spell& spell) { return spell.wait == "cache-miss"; });
        Finding finding = inquiry_.describe(stall, "cache-miss", "pages that are not in the cache");
        const bool limited = note_memory_limit(inquiry_, *stall_.process, finding);
        const bool refaults =
            all > 0 ? again >= all / 3 : limited && !inquiry_.scene.profile.find("cache"_table);
        const bool thrashes = refaults && (limited || (!crowded && !stall.is_steady()));
        const bool is_cold = !crowded && stall.is_commoner() && stall.is_large();
        if (!thrashes && !is_cold) return false;

        if (all > 0)
            finding.evidence.push_back(
                fmt::format("It reads {}/s into the cache, and {:.0f}% of that had been evicted",
                            format_bytes(all), 100 * again / all));
        if (!refaults)
            finding.advice =
                "It reads what it had not read before: the cache is cold, or a scan has begun. If "
                "the cache was dropped, stop whatever drops it";
        else if (!limited)
            finding.advice =
                "Its working set does not fit in memory: add some, or find what evicts it with "
                "iolens report -e cache --sort comm";
        if (refaults)
            finding.summary.insert(
                finding.summary.size() - 1,
                limited ? ": its cgroup's memory limit evicts them" : ": they keep being evicted");
        finding.command = "iolens files";
        finding.is_imposed = limited && refaults;
        drop("slow-device");
        inquiry_.report(stall, std::move(finding));
        return true;
    }

    void blame_neighbours() const {
        const auto [cause, what] = name_of(stall_, device_, true);
        drop("slow-device");
        if (cause == std::string_view("noisy-neighbour") &&
            (adopt(cause) || (stall_.wait == "tag" && adopt("tag-exhaustion"))))
            return;
        drop("noisy-neighbour tag-exhaustion writeback-throttled");
        const Tenant& loudest = queue_.others.front();
        const std::string op = loudest.traffic.main_op();
        Finding finding = inquiry_.describe(stall_, cause, what);
        finding.summary.insert(
            finding.summary.size() - 1,
            fmt::format(", behind {}{} on {}", plural_of_op(op),
                        loudest.process.pid.empty() ? "" : " by " + loudest.process.name(),
                        device_));
        finding.advice = advice_against(loudest, op, finding);
        finding.command = "iolens files --where " + shell_word("device=" + device_);
        finding.shows_others = true;
        inquiry_.report(stall_, std::move(finding));
    }

    std::string advice_against(const Tenant& loudest, const std::string& op,
                               Finding& finding) const {
        const std::string options = ',' + facts_.setting("mount.options", stall_.mount) + ',';
        if (op == "discard" && loudest.process.pid.empty()) {
            if (options.find(",discard") == std::string::npos)
                return "The file system discards blocks as files are deleted: delete less at once, "
                       "or mount it with nodiscard and run fstrim when it is quiet";
            finding.evidence.push_back(stall_.mount + " is mounted with the option discard");
            return fmt::format("Mount {} without discard, and run fstrim when it is quiet",
                               stall_.mount);
        }
        if (op == "discard") return "Discard when the device is quiet, or in smaller ranges";
        if (loudest.process.name().find(": checkpointer") != std::string::npos)
            return "Spread the checkpoint: raise checkpoint_completion_target and max_wal_size, "
                   "and do not force one under load; or give pg_wal a device of its own";
        const std::string name =
            loudest.process.pid.empty() ? "the writer" : loudest.process.name();
        if (loudest.process.cgroup == stall_.process->cgroup)
            return fmt::format(
                "Slow {} down, or give it another device. It shares the victim's cgroup, so a "
                "limit needs one of its own first",
                name);
        return fmt::format(
            "Limit {} with io.max or io.weight, protect the victim with io.latency, or give them a "
            "device each",
            name);
    }

    enum class Change { kNone, kSlowerDevice, kOtherLoad };

    /// Larger requests take longer on any device, and that is no incident.
    Change how_it_changed(const Traffic& now) const {
        constexpr double kSmallRequest = 65536;
        if (!stall_.usual_period) return Change::kNone;
        const Traffic then = stall_.usual_period->queues.queue(device_, stall_.spells).all();
        const auto size = [=](const Traffic& some) {
            return std::max(some.request_bytes(), kSmallRequest);
        };
        const bool same_load = crowding_ == Crowding::kAsBefore && asks_no_more(now, then);
        if (same_load && now.latency() >= kClearSlowdown * std::max(then.latency(), kFastAnyway))
            return Change::kSlowerDevice;
        if (now.depth >= 2 * std::max(then.depth, 1.0) && !same_load)
            return stall_.is_slower(4) ? Change::kOtherLoad : Change::kNone;
        const double larger = std::max(size(now) / size(then), 1.0);
        const double times = (stall_.share >= 0.5 ? 2.5 : 4) * larger;
        if (!stall_.is_slower(times)) return Change::kNone;
        return then.requests > 0 && now.latency() >= 2 * larger * then.latency()
                   ? Change::kSlowerDevice
                   : Change::kOtherLoad;
    }

    std::string describe_others() const {
        const bool as_before = crowding_ == Crowding::kAsBefore;
        const bool outnumbered =
            !queue_.others.empty() && queue_.foreign.depth >= std::max(queue_.own.depth, 1.0);
        if (!as_before && !outnumbered) return "nobody else fills its queue";
        const Tenant& loudest = queue_.others.front();
        return fmt::format("{:.0f}% of its queue is by {}{}",
                           100 * loudest.traffic.depth / queue_.all().depth,
                           loudest.process.pid.empty() ? "the kernel" : loudest.process.who(),
                           as_before ? ", which sends no more than it did" : "");
    }

    /// Nobody else is to blame, but it is not as it should be.
    bool find_trouble_of_its_own() const {
        const Traffic all = queue_.all();
        const bool hung =
            stall_.hang && stall_.hang->age >= absl::Seconds(2) &&
            all.depth < 0.1 * stall_.cost / 1e9 / std::max<double>(stall_.now.pace, 1);
        const Change change = how_it_changed(all);
        const bool slow = is_slow_by_any_standard(all) || change == Change::kSlowerDevice;
        const bool unexplained = device_.empty() && stall_.now.mean >= 10e6;
        if (!hung && !slow && !unexplained && change == Change::kNone) return false;
        const auto [cause, what] = name_of(stall_, device_, false);
        Finding finding = inquiry_.describe(
            stall_, slow && !hung && stall_.wait != "journal" ? "slow-device" : cause, what);
        finding.is_imposed = slow;
        if (hung) {
            finding.evidence.emplace_back("Few or none of its requests completed meanwhile");
            finding.advice =
                "See with iolens latency whether a request is stuck, and with iolens threads who "
                "else is blocked";
        } else if (device_.empty()) {
            finding.evidence.emplace_back("It is not known which device that is");
            finding.advice = "See with iolens latency which device is slow or busy";
        } else {
            finding.suspect_device = device_;
            finding.evidence.push_back(
                fmt::format("{} has {:.1f} requests in flight, which take {} each; {}", device_,
                            all.depth, format_nanoseconds(all.latency()), describe_others()));
            finding.advice = slow ? "Check the kernel log, the device's health and, for a network "
                                    "or cloud volume, its limits"
                                  : "See with iolens diff -e block whether it sends more or larger "
                                    "requests than it did; if not, check the device";
        }
        inquiry_.report(stall_, std::move(finding));
        return true;
    }

    /// Commits are more than the device's own work, so they are worth knowing of until they are
    /// usual.
    bool find_journal() const {
        const Spells commits = stall_.spells.where(is_commit);
        if (commits.empty()) return false;
        const Stall stall = inquiry_.measure(
            commits, "disk", stall_.place, [&](const Period& then, const Spell& spell) {
                return is_commit(spell) && spell.syscall == stall_.syscall &&
                       then.queues.place_of(spell) == stall_.place;
            });
        if (!stall.is_large() || stall.cost < kWorthMentioning || stall.is_steady() ||
            is_link_of_a_lock(inquiry_.scene, Wait::kJournal, stall.cost))
            return false;
        Finding finding = inquiry_.describe(stall, "journal-wait", "the file system's journal");
        if (const std::string options = facts_.setting("mount.options", stall.mount);
            !options.empty())
            finding.evidence.push_back(fmt::format("{} is {}, mounted {}", stall.mount,
                                                   facts_.setting("mount.type", stall.mount),
                                                   options));
        finding.advice = stall.syscall == "fsync"
                             ? "Sync less often, or several files at once. Where a write changes "
                               "neither a file's size nor its blocks, fdatasync needs no commit"
                         : kSyncCalls.match(stall.syscall) || stall.syscall == "kthread"
                             ? "Each sync commits because the file grew or got new blocks: sync "
                               "less often, or put the journal on a faster device"
                             : "Create, rename and delete fewer files at once, or put the journal "
                               "on a faster device";
        inquiry_.report(stall, std::move(finding));
        return true;
    }

    void note_healthy() const {
        inquiry_.healthy.push_back(fmt::format(
            "{} waits {} for {}, {} at a time, {}", stall_.process->name(), per_second(stall_.cost),
            device_.empty() ? "its I/O" : device_, format_nanoseconds(stall_.now.mean),
            stall_.usual && stall_.usual->count > 0
                ? "against " + format_nanoseconds(stall_.usual->mean) + " in the baseline"
                : "and " + describe_others() + "; there is no baseline of that"));
    }

    const Inquiry& inquiry_;
    const KnownFacts& facts_;
    const Stall& stall_;
    const std::string device_;
    const Queue queue_;
    const Crowding crowding_;
};

}  // namespace

void judge_disk_stall(const Inquiry& inquiry, const Stall& stall) {
    DiskJudge(inquiry, stall).judge();
}

}  // namespace iolens
