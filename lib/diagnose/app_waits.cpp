// app-wait: a storage process that holds itself up, in sleeps that look idle to the kernel.
#include <re2/re2.h>

#include "lib/base/text.h"
#include "lib/diagnose/stall.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr size_t kFramesOfASite = 4;
constexpr double kManySleeps = 10;

/// The innermost of its own functions. A sleep that has not ended has none.
std::string site_of(const Ledger& ledger, const Spell& spell) {
    if (!spell.is_idle() || (spell.wait != "timer" && spell.wait != "condition")) return "";
    const Dictionary& dictionary = ledger.profile.dictionary;
    std::vector<std::string> frames;
    for (const FrameId id : dictionary.stacks[spell.stack])
        if (const Frame& frame = dictionary.frames[id];
            !frame.kernel && frames.size() < kFramesOfASite && frame.module != StringId{} &&
            !is_runtime_library(dso_name(dictionary, frame)))
            frames.push_back(frame.symbol == StringId{} ? dso_name(dictionary, frame) + '+' +
                                                              symbol_name(dictionary, frame)
                                                        : symbol_name(dictionary, frame));
    return fmt::to_string(fmt::join(frames, " < "));
}

/// As RocksDB, LevelDB, InnoDB and Ceph name theirs. SQLite sleeps only while its database is
/// locked.
bool says_that_it_stalls(const std::string& site) {
    static const RE2 words(
        R"(DelayWrite|MakeRoomForWrite|Stall|(?:^|[^a-z])stall|[Tt]hrottl|[Bb]ack_?[Pp]ressure|log_free_check|[Bb]usy(?:Handler|Callback)|^libsqlite3|^sqlite3|^unixSleep|buf_LRU_get_free)");
    return RE2::PartialMatch(site, words);
}

/// When a load ends, those who sleep more are woken by threads that have little to do, or by none.
bool waits_for_the_busy(const Ledger& ledger, const Stall& stall) {
    const auto is_busy = [&](std::string_view tid) {
        const Spells& thread = ledger.of_thread(tid);
        return !thread.empty() &&
               thread.where([](const Spell& spell) { return spell.state == "blocked"; }).time() >=
                   0.5 * stall.share * thread.front()->lifetime / std::max(stall.now.pace, 1.0) &&
               thread.where([](const Spell& spell) { return !spell.is_idle(); }).time() >=
                   0.1 * thread.front()->lifetime;
    };
    if (stall.wait == "condition")
        return stall.spells
                   .where([&](const Spell& spell) {
                       return !spell.waker_tid.empty() && is_busy(spell.waker_tid);
                   })
                   .time() >= stall.spells.time() / 2;
    const auto siblings = ledger.of_process(stall.process->pid).by([](const Spell& spell) {
        return spell.is_idle() ? "" : std::string(spell.tid);
    });
    return !siblings.empty() && siblings.front().first != stall.spells.most(&Spell::tid) &&
           siblings.front().second.time() >= 0.7 * siblings.front().second.front()->lifetime;
}

/// A main thread is awake while its program starts, and may then poll or join the others for as
/// long as they work. That looks like a stall, unless it used to be awake while they worked.
bool may_only_supervise(const Inquiry& inquiry, const Stall& stall, const Likeness& like) {
    const auto of_main_thread = [](const Spell& spell) { return spell.tid == spell.process->pid; };
    if ((stall.wait == "condition" && stall.now.count >= kManySleeps) ||
        stall.spells.where(of_main_thread).time() < stall.spells.time() / 2)
        return false;
    return std::ranges::none_of(inquiry.baselines, [&](const Period* then) {
        const Spells work =
            then->ledger.of_role(stall.process->role).where([&](const Spell& spell) {
                return !spell.is_idle() && !of_main_thread(spell) && spell.tid != kOther;
            });
        if (work.time() <= 0.05 * then->ledger.presence(stall.process->role)) return false;
        const Spells& busiest = then->ledger.of_thread(work.most(&Spell::tid));
        const Spells sleeps =
            then->ledger.of_thread(busiest.front()->process->pid).where([&](const Spell& spell) {
                return like(*then, spell);
            });
        return busiest.where(std::not_fn(&Spell::is_idle)).time() >= 2 * sleeps.time();
    });
}

/// A thread that only ever sleeps, and is seen at another of its stacks, has lost nothing.
bool used_to_be_awake(const Inquiry& inquiry, const Stall& stall) {
    const std::string comm = stall.spells.most(&Spell::comm);
    const auto sleeps = [&](const Spell& spell) {
        return spell.is_idle() && spell.comm == comm &&
               (spell.wait == stall.wait || spell.wait == "unsampled");
    };
    const Stall all =
        inquiry.measure(inquiry.now.ledger.of_role(stall.process->role).where(sleeps), "idle", "",
                        [&](const Period&, const Spell& spell) { return sleeps(spell); });
    return all.now.pace - all.most_pace_before >= stall.now.pace / 2;
}

const char* advice_for_site(const std::string& site, bool named) {
    if (named && site.find("rocksdb::") != std::string::npos)
        return "This is a write stall: flushes or compactions are behind, and RocksDB's LOG says "
               "which. Give them more threads or a faster device, or write less";
    if (named && site.find("sqlite") != std::string::npos)
        return "Another connection has the database locked, and /proc/locks says whose it is: "
               "shorten its transactions";
    return "See in the stack, and at the end of any chain, what the sleepers wait for";
}

void judge(const Inquiry& inquiry, const Spells& sleeps, const std::string& site) {
    // A worker that was idle throughout the baseline has no stack of its own there.
    const std::string comm = sleeps.most(&Spell::comm), wait = sleeps.most(&Spell::wait);
    const auto like = [&](const Period& then, const Spell& spell) {
        const std::string own = site_of(then.ledger, spell);
        return own == site || (own.empty() && spell.comm == comm && spell.wait == wait);
    };
    const Stall stall = inquiry.measure(sleeps, "idle", "", like);
    const bool named = says_that_it_stalls(site);
    const bool grew = stall.usual && stall.usual->cpus > 0 &&
                      stall.now.pace >= 4 * stall.usual->pace && stall.is_commoner();
    if (!stall.is_large() ||
        (!named && (!grew || stall.share < 0.2 || !used_to_be_awake(inquiry, stall))))
        return;
    const bool certain = named || waits_for_the_busy(inquiry.now.ledger, stall);
    const bool retries = stall.wait == "timer" && stall.share >= 0.5 &&
                         stall.now.count >= kManySleeps && stall.usual && stall.usual->pace == 0;
    if (!certain && !retries) return;

    Finding finding = inquiry.describe(stall, "app-wait", "");
    finding.summary = fmt::format("{} holds itself up for {}, in {}.", stall.process->name(),
                                  per_second(stall.cost), site);
    const auto own =
        std::ranges::search(finding.stack, std::array{site.substr(0, site.find(" < "))});
    finding.stack.erase(finding.stack.begin(), own.empty() ? finding.stack.begin() : own.begin());
    finding.advice = advice_for_site(site, named);
    finding.command =
        "iolens report -e wall --where state=idle --where " + shell_word("wait=" + stall.wait);
    inquiry.attach(stall, finding);
    if (!certain) {
        finding.summary = fmt::format("{} did I/O in the baseline, and now keeps sleeping in {}.",
                                      stall.process->name(), site);
        finding.doubt = "It is retrying something, or its load has ended.";
    } else if (!named && may_only_supervise(inquiry, stall, like)) {
        finding.summary = fmt::format("The main thread of {} has begun to sleep {}, in {}.",
                                      stall.process->name(), per_second(stall.cost), site);
        finding.doubt = "It is held up, or it has started its other threads and waits for them.";
    }
    if (!finding.doubt.empty()) {
        inquiry.findings.push_back(std::move(finding));
        return;
    }

    // Those who queue behind a thread that waits for the disk are that finding's sufferers too.
    // A timer's sleep does not show that.
    const auto known = std::ranges::find_if(inquiry.findings, [&](const Finding& other) {
        const bool same = (other.cause == "app-wait" && other.doubt.empty()) ||
                          (!named && stall.wait == "condition" && is_for_a_disk(other.wait) &&
                           other.culprit == finding.culprit && finding.chain.size() > 2);
        return same && !other.sufferers.empty() &&
               other.sufferers.front().comm == stall.process->name();
    });
    if (known == inquiry.findings.end()) {
        inquiry.findings.push_back(std::move(finding));
        return;
    }
    known->cost += finding.cost;
    known->evidence.push_back(fmt::format("It also sleeps {} in {}", per_second(stall.cost), site));
}

}  // namespace

void find_app_waits(const Inquiry& inquiry) {
    const Ledger& ledger = inquiry.now.ledger;
    std::map<std::string_view, bool> stores;
    const auto of_storage = [&](const Spell& spell) {
        const auto [known, fresh] = stores.try_emplace(spell.process->role);
        const auto does_io = [&](const Period* period) {
            return period->queues.traffic_of(spell.process->role).requests >= 1;
        };
        if (fresh)
            known->second =
                does_io(&inquiry.now) || std::ranges::any_of(inquiry.baselines, does_io);
        return known->second;
    };
    for (const auto& [name, spells] : ledger.all().by([&](const Spell& spell) {
             const std::string site =
                 spell.chosen && !spell.process->kernel && spell.is_idle() && of_storage(spell)
                     ? site_of(ledger, spell)
                     : "";
             return site.empty() ? "" : spell.process->role + '\n' + site;
         })) {
        if (ledger.rate(spells.time()) < kWorthMentioning / 10) break;
        judge(inquiry, spells, site_of(ledger, *spells.front()));
    }
}

}  // namespace iolens
