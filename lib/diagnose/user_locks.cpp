#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_user_locks(const Scene& scene, Findings& findings) {
    const auto mutex = [](const Observed& wait) {
        return wait.label("type"_label) == "other" ? "" : wait.label("lock"_label);
    };
    for (const auto& [lock, waits] : scene.tally_by("futex"_table, mutex)) {
        if (waits.rate() < kWorthMentioning) continue;
        Finding& finding = findings.emplace_back(finding_from("user-lock", waits));
        finding.summary = fmt::format(
            "Threads of {} wait {} for a mutex of their own, mostly in {}.",
            waits.most("comm"_label), per_second(waits.rate()), waits.most("caller"_label));
        finding.evidence.push_back("The mutex is " + lock);
        std::erase_if(finding.stack, is_futex_code);
        finding.advice = "Do less under that mutex, or split what it guards";
        finding.command = "iolens locks " + shell_word(lock);
    }
}

}  // namespace iolens
