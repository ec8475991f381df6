#include "lib/base/text.h"
#include "lib/diagnose/scene.h"

namespace iolens {

void find_user_locks(const Scene& scene, Findings& findings) {
    // Mutexes that are taken in one place differ only in their address.
    const auto mutex = [&](const Observed& wait) {
        if (!is_mutex(wait.label("type"_label))) return std::string();
        return scene.has_wall() ? wait.label("comm"_label) + ' ' + wait.label("caller"_label)
                                : wait.label("lock"_label);
    };
    const double scale = scene.correction("futex"_table, "type"_label, is_mutex);
    for (const auto& [name, waits] : scene.tally_by("futex"_table, mutex)) {
        if (waits.rate() * scale < kWorthMentioning) continue;
        const std::string lock = waits.most("lock"_label);
        Finding& finding = findings.emplace_back(finding_from("user-lock", waits));
        scale_costs(scale, finding);
        finding.summary = fmt::format(
            "Threads of {} wait {} for a mutex of their own, mostly in {}.",
            waits.most("comm"_label), per_second(finding.cost), waits.most("caller"_label));
        finding.evidence.push_back("The mutex is " + lock);
        std::erase_if(finding.stack, is_futex_code);
        finding.advice = "Do less under that mutex, or split what it guards";
        finding.command = "iolens locks " + shell_word(lock);
    }
}

}  // namespace iolens
