#include "lib/diagnose/stall.h"

#include "lib/base/text.h"
#include "lib/diagnose/chain.h"

namespace iolens {
namespace {

constexpr double kLargeShare = 0.1;
constexpr double kLeastPace = 0.01;
constexpr double kLeastWaits = 3;
constexpr double kMillisecond = 1e6;

std::string kind_of(const Spell& spell) {
    return is_for_a_disk(spell.wait) ? "disk" : std::string(spell.wait);
}

std::string place_of(const Period& period, const Spell& spell) {
    if (is_for_a_disk(spell.wait)) return period.queues.place_of(spell);
    if (spell.wait == "file-lock") return std::string(spell.file);
    if (spell.wait == "other" || spell.wait == "unsampled")
        return fmt::format("{} {}", spell.syscall, spell.mount);
    return spell.wait == "frozen" || spell.wait == "fuse" || spell.wait == "nfs"
               ? std::string(spell.mount)
               : "";
}

/// Kernel threads wait on others' behalf. Our own daemon waits for a grace period at each drain.
bool may_suffer(const Spell& spell) {
    return spell.chosen && !spell.is_idle() && !spell.is_running() && !spell.process->kernel &&
           !(spell.process->comm.starts_with("iolens") &&
             (spell.syscall == "bpf" || spell.syscall == "membarrier" || spell.syscall == "close" ||
              spell.state == "runnable"));
}

Pattern pattern_of(const Ledger& ledger, std::string_view role, const Spells& waits) {
    const double presence = std::max(ledger.presence(role), 1.0);
    return {waits.time() / presence,
            ledger.of_role(role).where(&Spell::is_running).time() / presence, waits.count(),
            waits.mean(), waits.longest()};
}

/// The median by time.
double share_of_threads(const Spells& waits) {
    std::vector<std::pair<double, double>> threads;
    for (const auto& [thread, own] : waits.by(
             [](const Spell& spell) { return spell.process->pid + ' ' + std::string(spell.tid); }))
        threads.emplace_back(std::min(own.time() / std::max(own.front()->lifetime, 1.0), 1.0),
                             own.time());
    std::ranges::sort(threads, std::greater{});
    double left = waits.time() / 2;
    for (const auto& [share, time] : threads) {
        left -= time;
        if (left <= 0) return share;
    }
    return 0;
}

std::string compare(const Stall& stall) {
    if (!stall.usual) return "";
    const Pattern& usual = *stall.usual;
    if (usual.pace == 0) return "; in the baseline there was none";
    return fmt::format("; in the baseline it was {}{}", per_second(1e9 * usual.pace),
                       usual.count > 0 && stall.now.count > 0
                           ? fmt::format(", and {} each", format_nanoseconds(usual.mean))
                           : "");
}

void add_sufferers(std::vector<Sufferer> more, Finding& finding) {
    Names known;
    for (const Sufferer& one : finding.sufferers) known.insert(one.pid);
    for (Sufferer& one : more)
        if (!known.contains(one.pid)) finding.sufferers.push_back(std::move(one));
    std::ranges::sort(finding.sufferers, std::greater{}, &Sufferer::cost);
}

}  // namespace

bool Stall::is_large() const {
    return share >= kLargeShare && now.pace >= kLargeShare;
}

bool Stall::is_halt() const {
    return now.longest >= 1000 * kMillisecond ||
           (now.longest >= 250 * kMillisecond && now.pace >= kLeastPace &&
            (!usual || now.longest >= 5 * usual->longest));
}

bool Stall::is_slower(double times) const {
    if (!usual || usual->count < kLeastWaits) return false;
    // A few long waits are lost in the mean of many.
    return (now.mean >= kMillisecond && now.mean >= times * usual->mean) ||
           (now.longest >= 250 * kMillisecond && now.longest >= 3 * times * usual->longest);
}

bool Stall::is_commoner() const {
    // It must have been at work then: a load that begins is no incident.
    return usual && usual->cpus > 0 && usual->cpus >= now.cpus / 2 && now.pace >= 2 * usual->pace &&
           now.pace * usual->cpus >= 4 * usual->pace * now.cpus;
}

bool Stall::is_steady() const {
    return usual && most_pace_before >= now.pace / 3 && !has_grown();
}

bool Stall::matters() const {
    const bool grew = now.pace >= kLeastPace && now.mean >= 5 * kMillisecond && has_grown();
    return is_large() || is_halt() || grew;
}

Stall Inquiry::measure(const Spells& spells, std::string kind, std::string place,
                       const Likeness& like) const {
    const Program* process = spells.processes().front().first;
    Stall stall{spells,
                std::move(kind),
                std::move(place),
                process,
                spells.most(&Spell::wait),
                spells.most(&Spell::syscall),
                spells.most(&Spell::file),
                spells.most(&Spell::mount),
                now.ledger.rate(spells.time()),
                share_of_threads(spells),
                now.ledger.hang_in(spells),
                pattern_of(now.ledger, process->role, spells)};
    if (stall.hang)
        stall.now.longest = std::max(stall.now.longest, absl::ToDoubleNanoseconds(stall.hang->age));
    for (const Period* then : baselines) {
        // A moment of it, as when it started, tells nothing.
        if (then->ledger.presence(process->role) < std::min(1e9, 0.5e9 * then->ledger.seconds()))
            continue;
        const Spells same = then->ledger.of_role(process->role).where([&](const Spell& spell) {
            return like(*then, spell);
        });
        Pattern usual = pattern_of(then->ledger, process->role, same);
        // Other calls wait for other lengths of time.
        const Spells alike =
            same.where([&](const Spell& spell) { return spell.syscall == stall.syscall; });
        usual.count = alike.count();
        usual.mean = alike.mean();
        stall.most_pace_before = std::max(stall.most_pace_before, usual.pace);
        if (stall.usual && (usual.count < kLeastWaits || usual.mean >= stall.usual->mean)) continue;
        stall.usual = usual;
        stall.usual_period = then;
    }
    return stall;
}

std::vector<Stall> Inquiry::stalls() const {
    // Of the range; less cannot be told from the error of its samples.
    const double least = std::min(1e9 * now.ledger.seconds() / 100, 500 * kMillisecond);
    std::vector<Stall> all;
    for (const auto& [name, spells] :
         now.ledger.all().where(may_suffer).by([&](const Spell& spell) {
             return fmt::format("{}\n{}\n{}", spell.process->role, kind_of(spell),
                                place_of(now, spell));
         })) {
        if (spells.time() < std::max(least, 100 * kMillisecond)) break;
        const std::string kind = kind_of(*spells.front()), place = place_of(now, *spells.front());
        all.push_back(measure(spells, kind, place, [&](const Period& then, const Spell& spell) {
            return !spell.is_idle() && kind_of(spell) == kind && place_of(then, spell) == place;
        }));
    }
    return all;
}

Finding* Inquiry::pattern_for(const Stall& stall, const Prefixes& causes) const {
    Names pids;
    for (const auto& [process, time] : stall.spells.processes()) pids.insert(process->pid);
    Finding* costliest = nullptr;
    for (Finding& finding : findings)
        if (finding.of_a_pattern && causes.match(finding.cause) &&
            (!costliest || finding.cost > costliest->cost) &&
            std::ranges::any_of(finding.sufferers,
                                [&](const Sufferer& one) { return pids.contains(one.pid); }))
            costliest = &finding;
    return costliest;
}

Finding Inquiry::describe(const Stall& stall, std::string cause, const std::string& what) const {
    Finding finding{.cause = std::move(cause), .cost = stall.cost};
    std::string where = stall.syscall.empty() || stall.syscall == "kthread" ? ""
                        : stall.syscall == "fault" ? " in page faults"
                                                   : " in " + stall.syscall;
    const auto files = stall.spells.by([](const Spell& spell) { return std::string(spell.file); });
    Traffic spread{.depth = stall.spells.time()};
    for (const auto& [file, spells] : files) spread.by_file[file] = spells.time();
    if (const std::string file = spread.main_place(); !file.empty() || !stall.mount.empty())
        where += file.empty()                    ? " on " + stall.mount
                 : spread.by_file.contains(file) ? " of " + file
                                                 : " of files in " + file;
    finding.summary = fmt::format("{} waits {} for {}{}{}.", stall.process->name(),
                                  per_second(stall.cost), what, where.empty() ? "" : ",", where);
    if (stall.now.count > 0)
        finding.evidence.push_back(fmt::format(
            "{}, of {} on average and {} at most",
            stall.now.count < 2 * now.ledger.seconds()
                ? plural(std::llround(stall.now.count), "wait") + " in all"
                : format_rate(now.ledger.rate(stall.now.count)) + " waits a second",
            format_nanoseconds(stall.now.mean), format_nanoseconds(stall.spells.longest())));
    const Spells main =
        stall.spells.where([&](const Spell& spell) { return spell.wait == stall.wait; });
    if (main.front()->state == "blocked" || main.front()->is_idle())
        finding.stack =
            telling_frames(now.ledger.profile.dictionary, main.main_stack(), kFramesShown);
    finding.command = "iolens report -e wall --where " + shell_word("wait=" + stall.wait);
    return finding;
}

void Inquiry::attach(const Stall& stall, Finding& finding) const {
    const auto processes = stall.spells.processes();
    std::vector<Sufferer> sufferers;
    sufferers.reserve(processes.size());
    for (const auto& [process, time] : processes)
        sufferers.push_back(
            {process->name(), process->pid, process->cgroup, now.ledger.rate(time)});
    add_sufferers(std::move(sufferers), finding);
    if (!finding.chain.empty()) return;  // a costlier stall has told its story

    if (finding.victims.empty())
        finding.victims =
            stall.process->who() +
            (processes.size() > 1 ? fmt::format(" and {} more", processes.size() - 1) : "");
    const bool after_numbers = !finding.evidence.empty() && stall.now.count > 0;
    finding.evidence.insert(finding.evidence.begin() + after_numbers,
                            fmt::format("That is {:.0f}% of the waiting threads' time{}",
                                        100 * stall.share, compare(stall)));
    if (stall.hang && stall.hang->goes_on)
        finding.evidence.push_back(fmt::format("A thread is blocked now, and has been for {}",
                                               format_duration(stall.hang->age)));
    if (stall.hang &&
        (stall.hang->goes_on || stall.now.count <= 2 * static_cast<double>(processes.size())) &&
        2 * absl::ToDoubleNanoseconds(stall.hang->age) *
                static_cast<double>(
                    stall.spells.by([](const Spell& spell) { return std::string(spell.tid); })
                        .size()) >=
            stall.spells.time()) {
        finding.since = stall.hang->since;
        finding.ongoing = stall.hang->goes_on;
    }
    finding.wait = stall.wait;
    finding.mount = stall.mount;
    if (finding.place.empty()) finding.place = stall.place;
    finding.longest = absl::Nanoseconds(stall.now.longest);
    finding.is_sudden = stall.share >= 3 * kLargeShare && stall.has_grown();
    finding.trace = {
        .table = "wall"_table,
        .by_length = stall.is_slower(2) && stall.usual && stall.now.pace < 3 * stall.usual->pace};
    Names waits;
    for (const Spell* spell : stall.spells) waits.emplace(spell->wait);
    for (const std::string& wait : waits) finding.trace.where.push_back({"wait"_label, wait});
    finding.trace.where.push_back({"state"_label, stall.spells.most(&Spell::state)});
    if (stall.spells.most(&Spell::state) == "idle")
        finding.trace.where.push_back({"tid"_label, stall.spells.most(&Spell::tid)});
    for (const auto& [process, time] : processes | std::views::take(32))
        finding.trace.where.push_back({"pid"_label, process->pid});
    follow_chain(*this, stall, finding);
}

void Inquiry::report(const Stall& stall, Finding finding) const {
    attach(stall, finding);
    const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
        return !other.of_a_pattern && other.cause == finding.cause &&
               other.place == finding.place &&
               (other.culprit == finding.culprit || finding.is_deadlock) &&
               (!finding.place.empty() || !finding.culprit.empty());
    });
    if (same == findings.end()) {
        findings.push_back(std::move(finding));
        return;
    }
    same->cost += finding.cost;
    same->longest = std::max(same->longest, finding.longest);
    same->is_sudden |= finding.is_sudden;
    same->is_imposed |= finding.is_imposed;
    same->evidence.push_back("Also, " + finding.summary.substr(0, finding.summary.size() - 1));
    add_sufferers(std::move(finding.sufferers), *same);
}

}  // namespace iolens
