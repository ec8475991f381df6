#include <fstream>
#include <random>

#include <gmock/gmock.h>

#include "lib/base/time.h"
#include "tests/support/disks.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(HostHistory, FiftyKillsLoseNothingDurable) {
    const LoopDisk disk;
    Daemon daemon("--events block --interval 100ms");
    const Job load(disk.fio("--rate_iops=2000 --time_based --runtime=600"));
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    const auto up_to = [&](const std::string& time) {
        return daemon.report("-e block --sort device --since 1h --until " + time + disk.where());
    };

    for (int kill = 0; kill < 50; ++kill) {
        const std::string started = timestamp();
        Json durable;
        await("an interval to be durable",
              [&] { return (durable = daemon.json("status")["durable_until"]) > Json(started); });
        const Json before = up_to(durable);
        ASSERT_EQ(before["end"], durable.get<std::string>().substr(0, 23) + "Z");
        // Not a wait for anything: it moves the kill about within the cycle of writes.
        absl::SleepFor(absl::Microseconds(random() % 100'000));
        daemon.restart(SIGKILL);

        const Json after = up_to(durable);
        ASSERT_EQ(after["rows"], before["rows"]) << "after kill " << kill;
        ASSERT_EQ(after["covered_ns"], before["covered_ns"]);
        ASSERT_THAT(daemon.json("status")["warnings"], testing::IsEmpty());
    }
    EXPECT_EQ(daemon.report("-e block --sort device --since 1h")["gaps"].size(), 50U);
}

TEST(HostHistory, ACleanStopKeepsTheOpenInterval) {
    const LoopDisk disk;
    Daemon daemon("--events block --interval 1h");
    sh(disk.fio("--number_ios=123"));
    daemon.restart(SIGTERM);
    EXPECT_EQ(daemon.report("-e block --sort comm" + disk.where())["count"], 123);
    EXPECT_THAT(sh(daemon.cli("report -e block --sort device")),
                HasSubstr("# Gap, not measured: "));
    EXPECT_THAT(attempt(daemon.cli("report -e block --since 3d --until 2d")).err,
                HasSubstr("nothing was measured"));
}

TEST(HostWatch, UpdatesEverySecondWhileHistoryKeepsItsInterval) {
    const LoopDisk disk;
    Daemon daemon("--events block --interval 1h");
    const Watcher watcher(daemon.cli("watch -e block --sort device --interval 1s" + disk.where()));
    sh(disk.fio("--number_ios=100"));
    daemon.report("-e block");  // its drain must not become an update
    watcher.catch_up();
    watcher.catch_up();
    const std::vector<Json> updates = watcher.updates();
    for (size_t i = 1; i < updates.size(); ++i)
        EXPECT_NEAR(updates[i]["covered_ns"].get<double>(), 1e9, 0.4e9);

    daemon.restart(SIGTERM);
    sh(disk.fio("--number_ios=50"));
    watcher.catch_up();
    EXPECT_EQ(watcher.count(), 150);
    EXPECT_EQ(watcher.gaps(), 1);
}

TEST(HostWatch, AStalledClientDelaysNobodyAndLosesNothing) {
    const Daemon daemon("--events cpu --interval 100ms --frequency 999");
    Watcher stalled(daemon.cli("watch"));
    const Watcher other(daemon.cli("watch --sort host"));
    stalled.process().signal(SIGSTOP);
    const size_t before = other.updates().size();
    await("thirty more intervals", [&] { return other.updates().size() > before + 30; });
    stalled.process().signal(SIGCONT);
    stalled.catch_up();
    EXPECT_EQ(stalled.gaps() + other.gaps(), 0);
}

TEST(HostConfig, SighupReloadsItAndABadOneKeepsTheOld) {
    const LoopDisk disk;
    const TempDir directory;
    const std::string config = directory / "iolensd.toml";
    std::ofstream(config) << "events = ['block']\n";
    Daemon daemon("--config " + config);
    const auto reload = [&](const std::string& text, const std::string& expected) {
        std::ofstream(config) << text;
        daemon.job().process().signal(SIGHUP);
        await("status to say " + expected,
              [&] { return daemon.json("status").dump().find(expected) != std::string::npos; });
        sh(disk.fio("--number_ios=10"));
    };
    sh(disk.fio("--number_ios=10"));
    reload("events = ['block', 'cpu']\nfrequency = 7\ninterval = '3s'\n",
           "\"interval_ns\":3000000000");
    reload("events = ['cpu']\nintervall = 1\n",
           "iolensd.toml:2: there is no key 'intervall'; the nearest is 'interval'");
    EXPECT_EQ(attempt("iolensd --check-config --config " + config).code, 2);
    reload("events = ['blokc']\n", "did you mean block");
    EXPECT_EQ(attempt("iolensd --check-config --config " + config).code, 2);
    EXPECT_THAT(daemon.json("status").dump(), HasSubstr("at 7 Hz"));
    reload("events = ['block']\nhistory_size = '2G'\n", "takes a restart");
    EXPECT_EQ(attempt("iolensd --check-config --config " + config).code, 0);
    EXPECT_EQ(daemon.report("-e block --sort device" + disk.where())["count"], 50);
}

TEST(HostConfig, AMisspeltFlagIsNamedThoughItsValueCouldBeAFile) {
    for (const char* command : {"iolens report -i file", "iolens explain --fleet nowhere",
                                "iolensd --check-config --config /dev/null", "iolensd"}) {
        const Outcome outcome = attempt(fmt::format("{} --sinse 1m", command));
        EXPECT_EQ(outcome.code, 2) << command;
        EXPECT_THAT(outcome.err, testing::HasSubstr("not expected: --sinse")) << command;
    }
    EXPECT_THAT(attempt("iolens report -i one two").err,
                testing::HasSubstr("--input excludes FILE (see iolens report --help)"));
}

TEST(HostConfig, AReloadLeavesNoOldProgramsToARecording) {
    const LoopDisk disk;
    const TempDir directory;
    const std::string config = directory / "iolensd.toml";
    std::ofstream(config) << "events = ['block', 'block.stage']\n";
    Daemon daemon("--config " + config);
    // on_issue comes and goes with the whole machine's I/O.
    const auto steady = [](const std::map<int, std::string>& programs) {
        std::multiset<std::string> names;
        for (const auto& [id, name] : programs)
            if (name != "on_issue") names.insert(name);
        return names;
    };
    const auto reload = [&](const std::string& text) {
        std::ofstream(config) << text;
        const size_t logged = daemon.job().err().size();
        daemon.job().process().signal(SIGHUP);
        await("the reload",
              [&] { return daemon.job().err().find("is reloaded", logged) != std::string::npos; });
        sh(disk.fio("--number_ios=10"));
    };
    const auto old = daemon.attached_programs();
    ASSERT_FALSE(old.empty());
    Job recorder(daemon.cli("record -e block -e block.stage -o " + directory / "file"));
    await("the recording", [&] { return recorder.err().find("recording") != std::string::npos; });

    reload("events = ['block', 'block.stage']\nstack_rate = 400\n");
    const auto attached = daemon.attached_programs();
    for (const auto& [id, name] : old) EXPECT_FALSE(attached.contains(id)) << name;
    EXPECT_EQ(steady(attached), steady(old));
    reload("events = ['block']\n");
    recorder.process().signal(SIGINT);
    ASSERT_EQ(recorder.wait().code, 0);
    for (const char* table : {"block", "block.size"})
        EXPECT_EQ(Json::parse(sh(fmt::format("iolens report --format json -s op -e {} -i {}{}",
                                             table, directory / "file", disk.where())))["count"],
                  20)
            << table;
    await("the stages to be detached",
          [&] { return steady(daemon.attached_programs()).size() < steady(old).size(); });
}

TEST(HostTimes, ARoundSecondIsOneIntervalInAnyZone) {
    const Daemon daemon("--events cpu --interval 1s");
    const Time start = absl::FromUnixSeconds(absl::ToUnixSeconds(wall_time()) + 2);
    await("it to pass", [&] {
        return daemon.json("status")["durable_until"] >
               Json(format_rfc3339(start + absl::Seconds(1)));
    });
    const auto in_tokyo = [](Time time) {
        return absl::FormatTime("%F %T", time, absl::FixedTimeZone(9 * 3600));
    };
    const std::string report =
        "TZ=JST-9 " + daemon.cli(fmt::format("report --since '{}' --until '{}'", in_tokyo(start),
                                             in_tokyo(start + absl::Seconds(1))));
    EXPECT_THAT(sh(report), testing::HasSubstr(fmt::format("# Time: {} to {} JST", in_tokyo(start),
                                                           in_tokyo(start + absl::Seconds(1)))));
    EXPECT_THAT(attempt("TZ=Asia/Tokio " + daemon.cli("status")).err,
                testing::HasSubstr("no time zone"));
}

TEST(HostHistory, AHungDiskIsLoggedAndWhatIsOnItIsAGap) {
    const LoopDisk data("32M");
    const Filesystem filesystem(data);
    Daemon daemon("--events cpu --interval 200ms --data-dir " + filesystem.path());
    await("an interval", [&] { return daemon.json("status")["durable_until"].is_string(); });
    daemon.restart(SIGTERM);
    const Json oldest = daemon.report("-e cpu")["start"];

    const Undo thaw("fsfreeze -u " + filesystem.path());
    sh("fsfreeze -f " + filesystem.path());
    await("the log",
          [&] { return daemon.job().err().find("has not answered") != std::string::npos; });
    EXPECT_EQ(daemon.report("-e cpu")["gaps"].at(0)["start"], oldest);
}

}  // namespace
}  // namespace iolens::test
