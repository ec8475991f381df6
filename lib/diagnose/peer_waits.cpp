// A wait for input is idle, unless it has grown because the process that sends it is held up.
#include "lib/diagnose/stall.h"

namespace iolens {

void find_peer_waits(const Inquiry& inquiry) {
    static const Prefixes for_input("socket$ pipe$ poll$ child$");
    constexpr double kLeastMean = 5e6;
    const Ledger& ledger = inquiry.now.ledger;
    // A peer that the conditions choose too has findings of its own.
    const auto peer_of = [&](const Spell& spell) -> const Program* {
        if (!spell.chosen || spell.process->kernel || !spell.is_idle() || spell.waker_tid.empty() ||
            !for_input.match(spell.wait))
            return nullptr;
        const Spells& waker = ledger.of_thread(spell.waker_tid);
        if (waker.empty() || waker.front()->process->kernel ||
            std::ranges::any_of(waker, &Spell::chosen))
            return nullptr;
        return waker.front()->process;
    };
    for (const auto& [pair, spells] : ledger.all().by([&](const Spell& spell) {
             const Program* peer = peer_of(spell);
             return peer ? spell.process->role + '\n' + peer->role : "";
         })) {
        if (ledger.rate(spells.time()) < kWorthMentioning) break;
        const Program& peer = *peer_of(*spells.front());
        const std::string wait = spells.most(&Spell::wait), waker = spells.most(&Spell::waker);
        const Stall stall =
            inquiry.measure(spells, "idle", "", [&](const Period&, const Spell& spell) {
                return spell.is_idle() && spell.wait == wait && spell.waker == waker;
            });
        const Spells held_up = ledger.of_role(peer.role).where(
            [](const Spell& spell) { return !spell.is_idle() && !spell.is_running(); });
        if (!stall.is_large() || stall.now.mean < kLeastMean || !stall.is_slower(4) ||
            held_up.time() < spells.time() / 2 / std::max(stall.now.pace, 1.0))
            continue;
        Finding finding = inquiry.describe(stall, "blocked", peer.name() + ", which is held up");
        finding.advice = "See why, with iolens explain --where pid=" + peer.pid;
        inquiry.report(stall, std::move(finding));
    }
}

}  // namespace iolens
