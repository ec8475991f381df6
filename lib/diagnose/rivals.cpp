#include "lib/diagnose/rivals.h"

namespace iolens {

Rivals::Rivals(const Ledger& ledger, const std::string& role, const Names& allies)
    : ledger_(ledger),
      running_(ledger.all().where(&Spell::is_running)),
      own_(ledger.of_role(role).where(&Spell::is_running).time()),
      roles_(running_.by([&](const Spell& spell) {
          return spell.process->kernel || allies.contains(spell.process->role)
                     ? ""
                     : spell.process->role;
      })) {
    for (const auto& [name, spells] : roles_) theirs_ += spells.time();
}

std::string Rivals::describe_use(std::string_view victim) const {
    return fmt::format("{} runs on {:.2f} CPUs, and all threads on {:.2f}", victim,
                       ledger_.rate(own_) / 1e9, ledger_.rate(running_.time()) / 1e9);
}

std::optional<ChainLink> Rivals::blame(Finding& finding) const {
    std::optional<ChainLink> root;
    for (const auto& [role, spells] : roles_) {
        if (spells.time() < 0.2 * theirs_) break;
        const Program& rival = *spells.processes().front().first;
        finding.evidence.push_back(
            fmt::format("{} runs on {:.2f}{}", rival.who(), ledger_.rate(spells.time()) / 1e9,
                        rival.cgroup.size() > 1 ? ", in the cgroup " + rival.cgroup : ""));
        if (root || spells.time() < theirs_ / 2) continue;
        finding.culprit = rival.who();
        root = {rival.name(),
                rival.pid,
                "running",
                "",
                "",
                spells.time() / running_.time(),
                rival.who() + ", running"};
    }
    return root;
}

}  // namespace iolens
