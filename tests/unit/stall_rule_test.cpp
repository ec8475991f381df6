// The built-in rule that alerts on stalls.
#include <gmock/gmock.h>

#include "cli/render/alerts_text.h"
#include "daemon/alert/evidence.h"
#include "daemon/alert/rule_watcher.h"
#include "daemon/config/config_file.h"
#include "tests/support/shell.h"
#include "tests/unit/stalled_host.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(StallRule, FiresInOneIntervalOnAHangOrASuddenStallAndNotOnALoad) {
    RuleWatcher watcher(built_in_rules().back(), [](const Rule& rule, Alert& alert) {
        add_evidence(rule, alert, [](Span, const Selection&) { return Profile(); });
    });
    Time now = kStart;
    const auto next = [&] { return now += absl::Seconds(10); };
    const std::vector<Alert> hang =
        watcher.observe(StalledHost(next()).hangs("db", "frozen", kWal).done());
    ASSERT_EQ(hang.size(), 1U);
    EXPECT_THAT(
        alert_text(hang[0]),
        testing::StartsWith("FIRING stall on db1: db waits 1.00 s/s for a frozen file system"));
    EXPECT_FALSE(is_firing(watcher.observe(committing(20, 1, next()).done()).at(0)));
    for (const double rate : {20, 900, 900, 20})
        EXPECT_THAT(watcher.observe(committing(rate, 1, next()).done()), IsEmpty());

    const std::vector<Alert> spike = watcher.observe(flooded(next()).done());
    ASSERT_EQ(spike.size(), 1U);
    EXPECT_EQ(spike[0].findings(0).culprit(), "backup (20)");
    EXPECT_THAT(watcher.observe(flooded(next()).done()), IsEmpty())
        << "it does not become the baseline";
    EXPECT_THAT(values_of(spike[0], "cause"), ElementsAre("journal-wait"));
}

TEST(StallRule, ASlowDeviceFiresAndOneThatLacksACpuDoesNot) {
    for (const auto& [starved_ms, alerts] : {std::pair(10.0, 1U), std::pair(850.0, 0U)}) {
        RuleWatcher watcher(built_in_rules().back(), [](const Rule&, Alert&) {});
        const ThroughAWorker slowed{.starved_ms = starved_ms, .start = kStart + absl::Seconds(10)};
        EXPECT_THAT(watcher.observe(slowed.calm()), IsEmpty());
        EXPECT_EQ(watcher.observe(slowed.host().done()).size(), alerts) << starved_ms;
    }
}

TEST(StallRule, AHangThatGoesOnHidesNoLaterStall) {
    RuleWatcher watcher(built_in_rules().back(), [](const Rule&, Alert&) {});
    Time now = kStart;
    const auto alerts_beside_a_hang = [&](StalledHost host) {
        return watcher.observe(host.hangs("server", "file-lock", {{"mount", "/run"}}).done())
            .size();
    };
    const auto next = [&] { return now += absl::Seconds(10); };
    EXPECT_EQ(alerts_beside_a_hang(StalledHost(next())), 1U);
    for (int i = 0; i < 3; ++i) EXPECT_EQ(alerts_beside_a_hang(committing(20, 1, next())), 0U);
    EXPECT_EQ(alerts_beside_a_hang(flooded(next())), 1U);
}

TEST(StallRule, AUsersOwnRuleOfThatNameKeepsItsMeaning) {
    const Rule own =
        must(parse_rules("[[rule]]\nname = 'stall'\nevent = 'offcpu'\nabove = '2s/s'", "file"))
            .at(0);
    EXPECT_EQ(own, (Rule{.name = "stall", .event = "offcpu", .above = 2e9}));
    EXPECT_TRUE(must(parse_rules("[[rule]]\nname = 'stall'\nfor = 2", "file")).at(0).finds_stalls);
    EXPECT_THAT(message(parse_rules("[[rule]]\nname = 'stall'\ngrowth = 2", "file").status()),
                HasSubstr("takes only above"));
}

}  // namespace
}  // namespace iolens::test
