// explain, from the threads' time outwards.
#include <gmock/gmock.h>

#include "cli/render/explain_text.h"
#include "lib/diagnose/onset.h"
#include "tests/support/shell.h"
#include "tests/unit/golden.h"
#include "tests/unit/stalled_host.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Stalls, AChainRunsThroughTheJournalAndTheDiskToWhoeverDirtiedThePages) {
    const TimeZone zone("UTC");
    const Profile now = flooded().done();
    Diagnosis diagnosis = explain(now, committing(20, 1).done());
    EXPECT_THAT(diagnosis.findings, ElementsAre(is("journal-wait", "backup (20)")));
    EXPECT_THAT(explain(now).findings, ElementsAre(is("journal-wait", "backup (20)")));
    EXPECT_THAT(must(diagnose({&now, 1}, {}, {})).findings.at(0),
                is("journal-wait", "backup (20)"));

    std::vector<Profile> steps;
    for (int i = -3; i <= 0; ++i)
        steps.push_back((i < -1 ? committing(20, 1, kStart + absl::Seconds(10) * i)
                                : flooded(kStart + absl::Seconds(10) * i))
                            .done());
    date_findings(steps, now.coverage.extent(), diagnosis.findings);
    EXPECT_EQ(diagnosis.findings.at(0).since, kStart - absl::Seconds(10));
    EXPECT_EQ(diagnosis.findings.at(0).ongoing, true);
    expect_golden("explain.txt", explain_text(diagnosis, false));
}

TEST(Stalls, ADeviceThatServesItsOwnRequestsIsHealthyUntilTheyTakeLonger) {
    const Diagnosis busy = explain(lone_reader(900, 1));
    EXPECT_THAT(busy.findings, IsEmpty());
    EXPECT_THAT(explain_text(busy, false), testing::AllOf(HasSubstr("db waits 900 ms/s for sda"),
                                                          HasSubstr("Nothing is wrong")));
    EXPECT_THAT(explain(lone_reader(900, 1), lone_reader(10, 1)).findings, IsEmpty())
        << "a load that grew";
    EXPECT_THAT(explain(lone_reader(90, 10), lone_reader(900, 1)).findings,
                ElementsAre(is("slow-device")));
    EXPECT_THAT(explain(lone_reader(60, 16), lone_reader(160, 6)).findings,
                ElementsAre(is("slow-device")));
    EXPECT_THAT(explain(lone_reader(90, 10, 1 << 20), lone_reader(900, 1)).findings, IsEmpty())
        << "larger requests";
    EXPECT_THAT(explain(lone_reader(9, 100)).findings, ElementsAre(is("slow-device")))
        << "by any standard";
    EXPECT_THAT(explain(committing(500, 1).done()).findings, ElementsAre(is("journal-wait")));
    EXPECT_THAT(explain(committing(500, 1).done(), committing(400, 1).done()).findings, IsEmpty());
}

std::vector<Finding> findings_of(const ThroughAWorker& scene) {
    return explain(scene.host().done(), scene.calm()).findings;
}

TEST(Stalls, ADeviceWhoseWorkerWaitsForACpuIsNotSlow) {
    const auto by_the_hog = ElementsAre(is("cpu-saturated", "backup (20)"));
    ASSERT_THAT(findings_of(ThroughAWorker()), by_the_hog);
    EXPECT_THAT(findings_of(ThroughAWorker())[0].chain,
                ElementsAre(Field(&ChainLink::comm, "db"), Field(&ChainLink::device, "loop0"),
                            Field(&ChainLink::wait, "cpu"), Field(&ChainLink::comm, "backup")));
    const ThroughAWorker decrypting{
        .woken = {{"waker", "vault"}, {"device", "vault"}}, .device = "vault", .level = "1"};
    EXPECT_THAT(findings_of(decrypting), by_the_hog);

    EXPECT_THAT(
        explain(ThroughAWorker{.woken = {}}.host().done(), ThroughAWorker().calm()).findings,
        by_the_hog)
        << "only the baseline shows whose worker it is";
    const ThroughAWorker second{.woken = {{"waker", "kworker/u8:2"}, {"waker_tid", "7"}}};
    StalledHost pool = second.host();
    pool.spends("kworker/u8:2", "idle", "work", 1, 1000, ThroughAWorker().woken);
    EXPECT_THAT(explain(pool.done(), second.calm()).findings, by_the_hog);
}

TEST(Stalls, ANeighbourIsNotToBlameForAWorkerThatLacksACpu) {
    const auto beside = [](const ThroughAWorker& scene, double per_second) {
        StalledHost host = scene.host();
        host.add("block", "main", of("server", {{"device", "loop0"}, {"op", "read"}}), per_second,
                 scene.each_ms * 1e6, 4096);
        return host.done();
    };
    EXPECT_THAT(explain(beside({}, 1800), beside({0.1, 10}, 7000)).findings,
                ElementsAre(is("cpu-saturated", "backup (20)")));
}

TEST(Stalls, AWorkersRivalIsWhoeverHasMostOfTheCpus) {
    const auto findings = [](StalledHost host) {
        return explain(host.done(), ThroughAWorker().calm()).findings;
    };
    StalledHost fed = ThroughAWorker().host();
    fed.works("server", 3000)
        .spends("server", "idle", "pipe", 100, 1, {{"waker", "db"}, {"waker_tid", "10"}});
    EXPECT_THAT(findings(std::move(fed)), ElementsAre(is("cpu-saturated", "server (30)")))
        << "though the victim feeds it";
    StalledHost encrypting = ThroughAWorker().host();
    encrypting.works("kworker/u8:2", 3000);
    EXPECT_THAT(findings(std::move(encrypting)), ElementsAre(is("cpu-saturated")));
}

TEST(Stalls, AHangOnARawDeviceIsNotPutOnAnotherThatTheProgramUses) {
    const Profile now =
        StalledHost()
            .sends("db", "write", 1, 1, 4096)
            .hangs("db", "direct-io",
                   {{"syscall", "pread64"}, {"file", "/dev/sdb"}, {"mount", "/dev"}})
            .done();
    EXPECT_THAT(
        explain(now).findings,
        ElementsAre(Field(&Finding::summary,
                          testing::AllOf(HasSubstr("/dev/sdb"), testing::Not(HasSubstr("sda"))))));
}

TEST(Stalls, BusyCpusDoNotExcuseADeviceThatIsSlow) {
    const auto slow = ElementsAre(is("slow-device"));
    EXPECT_THAT(findings_of(ThroughAWorker{.starved_ms = 200}), slow);
    EXPECT_THAT(findings_of(ThroughAWorker{.device = "nvme0n1"}), slow);
    const ThroughAWorker anothers{.woken = {{"waker", "backup"}, {"waker_tid", "20"}}};
    EXPECT_THAT(findings_of(anothers), slow);

    const auto with = [](const std::function<void(StalledHost&)>& more) {
        StalledHost host = ThroughAWorker{.starved_ms = 600}.host();
        more(host);
        return explain(host.done(), ThroughAWorker().calm()).findings;
    };
    ASSERT_THAT(with([](StalledHost&) {}), ElementsAre(is("cpu-saturated", "backup (20)")));
    EXPECT_THAT(with([](StalledHost& host) { host.waits("kworker/u8:1", "nfs", 150, 2); }), slow);
    EXPECT_THAT(with([](StalledHost& host) {
                    host.spends("kworker/u8:1", "idle", "work", 150, 2,
                                {{"waker", "server"}, {"waker_tid", "30"}})
                        .works("server", 10);
                }),
                slow)
        << "its file is on FUSE";
    EXPECT_THAT(with([](StalledHost& host) {
                    host.waits("db", "direct-io", 0.1, 500, {{"device", "loop0"}});
                }),
                slow);

    const auto over_a_disk = [](const ThroughAWorker& upper) {
        return upper.host().sends("db", "read", 900 / upper.each_ms, upper.each_ms, 4096).done();
    };
    EXPECT_THAT(
        explain(over_a_disk({.device = "vault", .level = "1"}),
                over_a_disk({.each_ms = 0.1, .starved_ms = 10, .device = "vault", .level = "1"}))
            .findings,
        testing::AllOf(testing::Not(IsEmpty()), testing::Each(is("slow-device"))));

    const std::vector<Finding> longer_than_a_turn = findings_of(ThroughAWorker{.each_ms = 50});
    ASSERT_THAT(longer_than_a_turn, slow);
    EXPECT_THAT(longer_than_a_turn[0].evidence,
                testing::Contains(HasSubstr("wait 850 ms/s for a CPU")));
}

TEST(Stalls, ACostThatIsNotAllTheJournalsSaysSo) {
    const auto summary = [](double each_ms) {
        const Profile now =
            committing(600 / each_ms, each_ms).waits("db", "writeback", 2, 100, kWal).done();
        return explain(now).findings.at(0).summary;
    };
    EXPECT_THAT(summary(1), HasSubstr("600 ms/s for the file system's journal, in"));
    EXPECT_THAT(summary(100), HasSubstr("800 ms/s for the file system's journal and other I/O, in"))
        << "a slow device is behind both";
}

TEST(Stalls, AThreadThatWaitsLittleCanStillBeStalled) {
    EXPECT_THAT(explain(committing(1, 20).done(), committing(1, 1).done()).findings,
                ElementsAre(is("journal-wait")));
}

TEST(Stalls, AWaitThatNoCauseKnowsIsStillAFinding) {
    const Profile now = StalledHost()
                            .spends("db", "blocked", "other", 50, 10, {{"syscall", "umount2"}},
                                    "main;k:path_umount;k:synchronize_rcu")
                            .done();
    EXPECT_THAT(
        explain(now).findings,
        ElementsAre(testing::AllOf(
            is("blocked"), Field(&Finding::summary, HasSubstr("synchronize_rcu < path_umount")),
            Field(&Finding::summary, HasSubstr("umount2")))));
}

TEST(Stalls, WithoutWallOrForAnIdleProcessThereIsNoCleanBill) {
    const std::string idle = explain_text(explain(StalledHost().works("db", 0.1).done()), false);
    EXPECT_THAT(idle, HasSubstr("db was idle, mostly in epoll_wait"));
    EXPECT_THAT(idle + explain_text(MadeUp().runs("db", 1).explain(), false),
                testing::Not(HasSubstr("Nothing is wrong")));
}

TEST(Stalls, OwnersAreFollowedAndTheirCycleIsADeadlock) {
    const auto held_by = [](const char* tid, const char* file) {
        return Labels{{"syscall", "flock"}, {"file", file}, {"holder_tid", tid}};
    };
    const Profile line = StalledHost()
                             .hangs("db", "file-lock", held_by("20", "/a"))
                             .waits("backup", "fuse", 50, 20, {{"waker_tid", "30"}})
                             .works("server", 990)
                             .done();
    const Finding behind = explain(line).findings.at(0);
    EXPECT_THAT(behind, is("file-lock", "server (30)"));
    EXPECT_THAT(behind.chain,
                ElementsAre(Field(&ChainLink::file, "/a"), Field(&ChainLink::wait, "fuse"),
                            Field(&ChainLink::wait, "running")));
    EXPECT_EQ(behind.since, kStart);
    EXPECT_THAT(behind.summary, testing::Not(HasSubstr("Deadlock")));
    const Profile cycle = StalledHost()
                              .hangs("db", "file-lock", held_by("20", "/a"))
                              .hangs("backup", "file-lock", held_by("10", "/b"))
                              .done();
    EXPECT_THAT(must(diagnose({&cycle, 1}, {}, {})).findings,
                ElementsAre(Field(&Finding::summary, HasSubstr("Deadlock"))));
    const Profile frozen = StalledHost()
                               .hangs("db", "file-lock", held_by("20", "/a"))
                               .hangs("backup", "frozen", kWal)
                               .done();
    EXPECT_THAT(explain(frozen).findings,
                ElementsAre(testing::AllOf(is("file-lock"),
                                           Field(&Finding::advice, HasSubstr("--unfreeze /srv")))));
}

TEST(Stalls, AReaderThatHasStoppedIsKnownByHavingBeenWoken) {
    const Profile now = StalledHost()
                            .hangs("db", "pipe", {{"syscall", "write"}})
                            .hangs("server", "stopped", {})
                            .done();
    EXPECT_THAT(explain(now, StalledHost()
                                 .works("db", 10)
                                 .spends("server", "idle", "pipe", 100, 9, {{"waker_tid", "10"}})
                                 .done())
                    .findings,
                ElementsAre(is("blocked", "server (30)")));
}

TEST(Stalls, AWaitForAnAnswerIsAFindingOnceItsSenderIsHeldUp) {
    const auto calling = [](double per_second, double each_ms) {
        StalledHost host;
        host.works("db", per_second / 20)
            .spends("db", "idle", "socket", per_second, each_ms,
                    {{"syscall", "recvfrom"}, {"waker", "server"}, {"waker_tid", "30"}});
        return host;
    };
    const auto brisk = [&] { return calling(400, 0.2).works("server", 40).done(); };
    const auto held_up = [&] {
        return calling(20, 45).waits("server", "journal", 20, 44, kWal).done();
    };
    EXPECT_THAT(explain(held_up(), brisk()).findings, ElementsAre(is("blocked", "server (30)")));
    EXPECT_THAT(explain(held_up(), held_up()).findings, IsEmpty());
    EXPECT_THAT(explain(calling(20, 45).works("server", 2).done(), brisk()).findings, IsEmpty())
        << "its load has ebbed";
}

TEST(Stalls, ANeighboursVictimLosesItsThreadsTimeWhateverItsFewSamplesSay) {
    const Profile now =
        StalledHost()
            .waits("db", "direct-io", 15, 60, {{"syscall", "pread64"}, {"device", "sda"}})
            .sends("db", "read", 45, 60, 4096)
            .sends("backup", "read", 450, 60, 1 << 19)
            .done();
    EXPECT_THAT(
        explain(now).findings,
        ElementsAre(testing::AllOf(
            is("noisy-neighbour", "backup (20)"), Field(&Finding::cost, 900e6),
            Field(&Finding::summary, HasSubstr("db waits 900 ms/s on sda, behind backup")))));
}

TEST(Stalls, SleepsInASubmitCostTheirExactTotal) {
    const Labels sleep = {{"state", "uninterruptible"}, {"syscall", "io_submit"}};
    MadeUp host;
    host.add("offcpu", "main;k:io_submit_one", of("db", sleep), 1200, 1e6);
    Labels total = sleep;
    total.emplace_back("host", "db1");
    host.table("offcpu").totals[{.labels = host.profile.dictionary.intern(total)}] = {
        .count = 5000, .sum = 5'000'000'000};
    EXPECT_THAT(host.explain().findings,
                ElementsAre(testing::AllOf(is("blocking-submit"),
                                           Field(&Finding::cost, testing::DoubleNear(500e6, 1)))));
}

TEST(Stalls, WhoeverEndsAWaitForMemoryIsNoLink) {
    const Profile now =
        StalledHost()
            .waits("db", "reclaim", 10, 80, {{"waker", "kworker/u8:1"}, {"waker_tid", "6"}})
            .waits("kworker/u8:1", "wbt", 10, 80, {{"device", "sda"}})
            .done();
    EXPECT_THAT(explain(now).findings,
                ElementsAre(testing::AllOf(is("memory-reclaim"),
                                           Field(&Finding::chain, testing::SizeIs(1)))));
}

TEST(Stalls, AdviceFitsWhatTheHolderOfAnInodeDoes) {
    const auto advice = [](const std::string& holding) {
        const Labels lock = {{"class", "i_rwsem"}, {"lock", "i_rwsem sda:12"}, {"type", "rwsem:W"}};
        Labels held = lock;
        held.emplace_back("state", "blocked");
        StalledHost host;
        host.add("lock", "main", of("db", lock), 10, 80e6)
            .add("lock.holder", "main;k:" + holding, of("backup", held), 10, 80e6);
        return explain(host.done()).findings.at(0).advice;
    };
    EXPECT_THAT(advice("do_truncate;k:ext4_setattr"), HasSubstr("truncates"));
    EXPECT_THAT(advice("ext4_file_write_iter"), HasSubstr("Allocate the file"));
}

TEST(Stalls, AdviceQuotesWhatWasRead) {
    const Profile quota = StalledHost()
                              .works("db", 50)
                              .spends("db", "runnable", "cpu-limit", 10, 90)
                              .has("cpu.max", "5000 100000", {{"cgroup", "/db"}})
                              .done();
    EXPECT_THAT(explain(quota).findings,
                ElementsAre(testing::AllOf(
                    is("cpu-throttled"),
                    Field(&Finding::advice, HasSubstr("cpu.max of /db from 5000 100000")))));

    const Profile discards = committing(4, 200)
                                 .sends("kworker/u8:1", "discard", 2, 400, 100 << 20)
                                 .has("mount.options", "rw,discard", {{"mount", "/srv"}})
                                 .done();
    EXPECT_THAT(
        explain(discards).findings,
        ElementsAre(testing::AllOf(
            is("journal-wait"), Field(&Finding::advice, HasSubstr("Mount /srv without discard")))));

    StalledHost thrashing;
    thrashing.add("cache", "", of("db", {{"refault", "yes"}}), 800, 4096)
        .add("fact.counter", "", {{"fact", "memory.events.max"}, {"cgroup", "/db"}}, 10, 1);
    thrashing.waits("db", "cache-miss", 800, 1, {{"mount", "/srv"}})
        .sends("db", "read", 800, 1, 4096)
        .has("memory.max", "209715200", {{"cgroup", "/db"}});
    EXPECT_THAT(explain(thrashing.done()).findings,
                ElementsAre(testing::AllOf(
                    is("cache-miss"),
                    Field(&Finding::advice, HasSubstr("memory.max of /db from 200 MiB")))));
}

TEST(Stalls, ACpuIsSaturatedByOthersOrStolen) {
    EXPECT_THAT(explain(StalledHost()
                            .works("db", 300)
                            .spends("db", "runnable", "cpu", 1, 700)
                            .works("backup", 1000)
                            .done())
                    .findings,
                ElementsAre(is("cpu-saturated", "backup (20)")));
    EXPECT_THAT(explain(StalledHost()
                            .works("db", 500)
                            .spends("db", "runnable", "cpu", 1, 500)
                            .works("flusher", 500)
                            .done())
                    .findings,
                IsEmpty());
    StalledHost guest;
    guest.add("fact.counter", "", {{"fact", "steal_usec"}}, 1, 500'000);
    EXPECT_THAT(explain(guest.works("db", 1000).done()).findings, ElementsAre(is("cpu-stolen")));
}

Profile writer(double asleep_ms, double flushing_ms, const std::string& wait = "condition") {
    return StalledHost()
        .works("db", 900 - asleep_ms)
        .spends("db", "idle", wait, asleep_ms / 10, 10, {{"waker_tid", "11"}},
                "main;put;await_room")
        .waits("flusher", "writeback", flushing_ms / 10, 10, {{"mount", "/srv"}})
        .sends("flusher", "write", flushing_ms / 10, 10, 1 << 20)
        .done();
}

TEST(Stalls, AProgramHoldsItselfUpOnlyIfThoseItWaitsForAreBusy) {
    EXPECT_THAT(explain(writer(700, 950), writer(10, 500)).findings,
                ElementsAre(testing::AllOf(is("app-wait"),
                                           Field(&Finding::summary, HasSubstr("await_room")))));
    EXPECT_THAT(explain(writer(700, 30), writer(10, 500)).findings, IsEmpty())
        << "the load has ended";
    EXPECT_THAT(explain(writer(700, 950),
                        StalledHost()
                            .works("db", 200)
                            .spends("db", "idle", "condition", 0.1, 8000, {}, "k:futex_wait")
                            .done())
                    .findings,
                IsEmpty())
        << "it was asleep then too";
}

/// Its main thread sleeps for as long as its worker commits.
Profile supervised() {
    return StalledHost()
        .works("db", 50)
        .spends("db", "idle", "timer", 95, 10, {}, "main;supervise")
        .works("flusher", 100)
        .waits("flusher", "journal", 90, 10, kWal)
        .sends("flusher", "write", 90, 10, 8192)
        .done();
}

TEST(Stalls, AMainThreadThatSleepsOnceItHasStartedItsWorkersLosesNothing) {
    const auto commits = testing::AllOf(
        is("journal-wait"), Field("cost", &Finding::cost, testing::DoubleNear(900e6, 1e6)));
    const auto slow_start = [](double working_ms) {
        return StalledHost()
            .works("db", 300)
            .waits("db", "cache-miss", 70 - working_ms / 10, 10)
            .spends("db", "idle", "timer", working_ms / 10, 10, {}, "main;supervise")
            .works("flusher", working_ms)
            .done();
    };
    for (const double working_ms : {10, 100, 200})
        EXPECT_THAT(explain(supervised(), slow_start(working_ms)).findings, ElementsAre(commits))
            << working_ms;
    const Diagnosis started = explain(
        supervised(), StalledHost().works("db", 300).waits("db", "cache-miss", 70, 10).done());
    EXPECT_THAT(started.findings, ElementsAre(commits));
    EXPECT_THAT(started.caveats, ElementsAre(HasSubstr("has started its other threads")));
    EXPECT_THAT(explain(supervised(), StalledHost().works("db", 1000).works("flusher", 100).done())
                    .findings,
                testing::Contains(commits))
        << "whatever the sleep is taken for, it is not the journal's";
}

TEST(Stalls, AMainThreadsStallIsNeverAnAllClear) {
    EXPECT_THAT(explain(writer(700, 950), writer(10, 20)).findings, ElementsAre(is("app-wait")));
    EXPECT_THAT(explain(writer(700, 950, "timer"), writer(10, 60, "timer")).findings,
                ElementsAre(is("app-wait")));
    const Diagnosis unsure = explain(writer(700, 950, "timer"), writer(10, 20, "timer"));
    EXPECT_TRUE(unsure.has_doubts);
    EXPECT_THAT(unsure.caveats, ElementsAre(HasSubstr("await_room")));
}

TEST(Stalls, OnlyADeviceOfTheSameModelIsAPeer) {
    const auto beside = [](const char* model) {
        StalledHost host;
        host.add("block", "", of("backup", {{"device", "sdb"}, {"op", "read"}}), 1000, 0.2e6);
        return host.waits("db", "direct-io", 90, 10, {{"mount", "/srv"}})
            .sends("db", "read", 90, 10, 4096)
            .has("device.model", "A", {{"device", "sda"}})
            .has("device.model", model, {{"device", "sdb"}})
            .done();
    };
    EXPECT_THAT(explain(beside("A")).findings, ElementsAre(is("slow-device")));
    EXPECT_THAT(explain(beside("B")).findings, IsEmpty());
}

}  // namespace
}  // namespace iolens::test
