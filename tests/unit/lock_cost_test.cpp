// Which spinlocks `explain` and lock-growth take for contended. The figures were measured.
#include <gmock/gmock.h>

#include "daemon/alert/rule_watcher.h"
#include "tests/unit/scenes.h"

namespace iolens::test {
namespace {

using LockLoad = std::function<void(MadeUp&)>;

/// What lock-growth does in ten quiet intervals, five of the load, and five quiet ones.
std::string alerts_under(const LockLoad& load) {
    RuleWatcher watcher(built_in_rules().front(), [](const Rule&, Alert&) {});
    std::string changes;
    for (int64_t interval = 0; interval < 20; ++interval) {
        MadeUp host(absl::FromUnixSeconds(1'800'000'000 + 10 * interval));
        if (interval >= 10 && interval < 15) load(host);
        for (const Alert& alert : watcher.observe(host.profile))
            changes += is_firing(alert) ? "fires " : "resolves";
    }
    return changes;
}

void expect_verdict(bool contended, const LockLoad& load) {
    MadeUp host;
    load(host);
    EXPECT_EQ(host.causes(), std::vector<std::string>(contended, "lock-contention"));
    EXPECT_EQ(alerts_under(load), contended ? "fires resolves" : "");
}

TEST(LockCost, ASharedAioContextIsContendedOnASlowMachineAndOnAFastOne) {
    for (const double per_second : {46'000, 155'000, 450'000})
        expect_verdict(true, [&](MadeUp& host) {
            host.runs("db", 2).spins("db", "kioctx.completion_lock", "iocb_put", per_second, 140);
        });
}

TEST(LockCost, TheSameSpinsAreNothingToTwoHundredCpus) {
    expect_verdict(false, [](MadeUp& host) {
        host.runs("db", 200).spins("db", "kioctx.completion_lock", "iocb_put", 155'000, 900);
    });
}

TEST(LockCost, ABusyNeighbourDoesNotHideThem) {
    expect_verdict(true, [](MadeUp& host) {
        host.runs("db", 2)
            .runs("batch", 200)
            .spins("db", "kioctx.completion_lock", "iocb_put", 46'000, 140);
    });
}

TEST(LockCost, HandOffsAreContendedOnlyIfTheyTakeAFifthOfTheCpuTime) {
    expect_verdict(false, [](MadeUp& host) {
        host.runs("fio", 1)
            .spins("fio", "rq_lock", "__schedule", 70'000, 900)
            .spins("fio", "loop_queue_rq", "loop_queue_rq", 65'000, 900);
    });
    expect_verdict(true, [](MadeUp& host) {
        host.runs("db", 8).spins("db", "rq_lock", "__schedule", 500'000, 6'000);
    });
}

TEST(LockCost, StealTimeIsNoContention) {
    expect_verdict(false, [](MadeUp& host) {
        host.runs("db", 1)
            .spins("db", "j_list_lock", "jbd2_journal_file_buffer", 2'000, 200)
            .spins("db", "j_list_lock", "jbd2_journal_file_buffer", 80, 3'000'000);
    });
}

}  // namespace
}  // namespace iolens::test
