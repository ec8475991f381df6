#include "lib/diagnose/time_waited.h"

#include "lib/query/prefixes.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

constexpr std::array kKindsOfWait = {"device",  "queue", "throttle",
                                     "journal", "locks", "other waits"};

std::string kind_of_sleep(const Observed& sleep) {
    if (!sleep.is_user()) return "";
    switch (sleep.wait()) {
        case Wait::kTag:
            return "queue";
        case Wait::kQos:
        case Wait::kDirty:
            return "throttle";
        case Wait::kLock:
            return "locks";
        case Wait::kJournal:
            return "journal";
        default:
            return sleep.label("state"_label) == "io"              ? "device"
                   : sleep.label("state"_label) == "interruptible" ? ""
                                                                   : "other waits";
    }
}

std::string kind_of_spell(const Observed& spell) {
    static const Prefixes throttles("wbt$ io-limit$ dirty-limit$"),
        locks("kernel-lock$ user-lock$"),
        of_others("file-lock$ fuse$ pipe$ socket$ terminal$ stopped$");
    const std::string &state = spell.label("state"_label), &wait = spell.label("wait"_label);
    if (!spell.is_user()) return "";
    if (state == "runnable") return "run queue";
    if (state != "blocked") return "";
    if (wait == "tag") return "queue";
    if (wait == "journal") return "journal";
    if (throttles.match(wait)) return "throttle";
    if (locks.match(wait)) return "locks";
    if (of_others.match(wait)) return "programs";
    return is_for_a_disk(wait) ? "device" : "other waits";
}

}  // namespace

TimeSpent time_waited(const Scene& scene) {
    TimeSpent time;
    // The other events count the wait for a CPU that follows a sleep as a part of it.
    if (scene.has_wall()) {
        std::map<std::string, Tally> spells = scene.tally_by("wall"_table, kind_of_spell);
        for (const char* kind : kKindsOfWait) time.emplace_back(kind, spells[kind].rate());
        for (const char* kind : {"run queue", "programs"})
            time.emplace_back(kind, spells[kind].rate());
        return time;
    }
    if (!was_measured(scene.profile, "offcpu"_table)) return time;
    std::map<std::string, Tally> sleeps = scene.tally_by("offcpu"_table, kind_of_sleep);
    const Tally mutexes = scene.tally(
        "futex"_table, [](const Observed& wait) { return is_mutex(wait.label("type"_label)); });
    for (const std::string kind : kKindsOfWait)
        time.emplace_back(kind, sleeps[kind].rate() + (kind == "locks" ? mutexes.rate() : 0));
    return time;
}

}  // namespace iolens
