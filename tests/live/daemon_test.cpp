#include "tests/support/daemon.h"

#include <gmock/gmock.h>

#include "tests/support/disks.h"
#include "tests/support/watching.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

void expect_refusal(const std::string& command, int code, const std::string& cause) {
    const Outcome outcome = attempt(command);
    EXPECT_EQ(outcome.code, code) << command;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << command;
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(outcome.out, "") << command;
}

TEST(Daemon, RunsEverySourceAndLeavesNothingAttachedWhenKilled) {
    Daemon daemon("");
    const Json status = daemon.json("status");
    EXPECT_EQ(status["kernel"].get<std::string>() + '\n', sh("uname -r"));
    for (const Json& source : status["sources"]) {
        // Only what needs function hooks may be off, and the guests test that.
        const bool refused =
            source["detail"].get<std::string>().starts_with("this kernel refuses function hooks");
        EXPECT_TRUE(source["on"] || (refused && source["event"] == "aio" && !in_guest())) << source;
    }

    // cat goes on past a descriptor that has closed since it was listed.
    const std::string programs =
        sh(fmt::format("cat /proc/{}/fdinfo/* | awk '/^prog_id/ {{ printf \"%s:|\", $2 }}'",
                       daemon.job().process().pid()));
    const std::string any_loaded = "bpftool prog show | grep -E '^(" + programs + "none)'";
    ASSERT_EQ(attempt(any_loaded).code, 0);
    daemon.job().process().signal(SIGKILL);
    await("the programs to be unloaded", [&] { return attempt(any_loaded).code == 1; });
}

TEST(HostDaemon, StopsCleanlyWithAWatcherConnected) {
    Daemon daemon("--events cpu --interval 100ms");
    const std::string socket = daemon.address().substr(5);
    EXPECT_EQ(sh("stat -c %a " + socket), "660\n");
    const Watcher watcher(daemon.cli("watch"));

    daemon.job().process().signal(SIGTERM);
    EXPECT_EQ(daemon.job().wait().code, 0);
    EXPECT_FALSE(std::filesystem::exists(socket));
}

TEST(HostDaemon, WatchGivesEveryIntervalOnce) {
    const LoopDisk disk;
    const Daemon daemon("--events block --interval 200ms");
    const Watcher watcher(daemon.cli("watch -e block --sort device" + disk.where()));
    Witness witness(disk);
    sh(disk.fio("--rate_iops=1000 --number_ios=1500"));
    watcher.catch_up();
    EXPECT_GT(watcher.updates().size(), 7U);
    EXPECT_EQ(watcher.gaps(), 0);
    EXPECT_EQ(watcher.count(), 1500 - witness.unseen_reads());
}

TEST(HostRecord, NarrowsToTheCommandsTreeUnlessAskedNotTo) {
    const LoopDisk disk;
    const TempDir directory;
    const Job bystander(disk.fio("--rate_iops=10000 --time_based --runtime=120"));
    const Daemon daemon("--events cpu");
    // The second dd is an orphan by the time that it reads.
    const std::string read =
        "dd status=none iflag=direct bs=4k count=20 of=/dev/null if=" + disk.path();
    const std::string command =
        fmt::format(" -- sh -c '{0}; ( (sleep 0.5; {0} 2>&1) & ) | cat'", read);
    const std::string flags = "record -e block -o " + directory / "file";
    const auto by_comm = [&] {
        return Json::parse(
            sh("iolens report --sort comm --format json -i " + directory / "file" + disk.where()));
    };

    for (const std::string& record : {"iolens " + flags, daemon.cli(flags)}) {
        sh(record + command);
        EXPECT_EQ(row(by_comm())["count"], 40) << record;
    }
    sh(daemon.cli(flags) + " -a" + command);
    EXPECT_GT(row(by_comm(), {{"comm", "fio"}})["count"], 400) << "far more than the command's";
    await("the borrowed source to stop",
          [&] { return daemon.json("status")["sources"][1]["on"] == false; });
}

TEST(HostRecord, KeepsWhatItHasWhenInterrupted) {
    const TempDir directory;
    Job record("iolens record -e cpu -o " + directory / "file");
    await("the recording to start",
          [&] { return record.err().find("Ctrl-C") != std::string::npos; });
    record.process().signal(SIGINT);
    EXPECT_EQ(record.wait().code, 0);
    EXPECT_THAT(sh("iolens report -i " + directory / "file"), HasSubstr("of event 'cpu'"));
    EXPECT_EQ(sh("ls " + directory.path()), "file\n");
}

TEST(HostRecord, KeepsItsTailWhenTheDaemonStops) {
    const LoopDisk disk;
    const TempDir directory;
    Daemon daemon("--events block");
    Job record(daemon.cli("record -o " + directory / "file"));
    await("the recording to start", [&] { return !record.err().empty(); });
    sh(disk.fio("--number_ios=77"));
    daemon.job().process().signal(SIGTERM);
    EXPECT_THAT(record.wait().err, HasSubstr("cut short"));
    EXPECT_EQ(Json::parse(sh("iolens report -s op --format json -i " + directory / "file" +
                             disk.where()))["count"],
              77);
}

TEST(HostBadInput, EachMistakeGetsOneLineWithItsCure) {
    const TempDir directory;
    const Daemon daemon("--events block");
    const std::string listen = " --no-history --listen unix:" + directory / "socket";
    const std::string file = directory / "file";

    expect_refusal("iolens status --host unix:" + directory / "none", 1, "no iolensd is listening");
    expect_refusal("setpriv --bounding-set=-all --inh-caps=-all iolensd" + listen, 1,
                   "CAP_BPF and CAP_PERFMON");
    expect_refusal(
        "setpriv --bounding-set=-all --inh-caps=-all iolens record --duration 1 -o " + file, 1,
        "CAP_BPF");
    expect_refusal("unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; iolensd" + listen + "'",
                   1, "CONFIG_DEBUG_INFO_BTF");
    expect_refusal("iolensd --listen " + daemon.address(), 1, "another iolensd");
    expect_refusal("iolensd --events blokc" + listen, 2, "cpu, block");
    expect_refusal("iolensd --interval soon" + listen, 2, "not a duration");
    expect_refusal("iolens report --frobnicate", 2, "--frobnicate");
    expect_refusal(daemon.cli("report -e blokc"), 2, "the events are block");
    expect_refusal(daemon.cli("report -e cpu"), 1, "not in --events");
    expect_refusal(daemon.cli("report -e block --sort colour"), 2, "comm, container, device");
    expect_refusal(daemon.cli("watch -e block --sort colour"), 2, "comm, container, device");
    expect_refusal(daemon.cli("record --where devcie=sda -o " + file), 2,
                   "comm, container, device");
    expect_refusal(daemon.cli("report -e block --where device"), 2, "LABEL=VALUE");
    expect_refusal(daemon.cli("record -o /nonexistent/file"), 1, "cannot write /nonexistent/file");
    expect_refusal(daemon.cli("record -o " + file + " -- no-such-program"), 1,
                   "cannot run no-such-program");

    sh(daemon.cli("record --duration 100ms -o " + file) + "; truncate -s -5 " + file);
    expect_refusal("iolens report -i " + file, 1, "cut short");
    expect_refusal("iolens report -i /etc/passwd", 1, "not a profile");
}

TEST(HostDaemon, StartsThoughItMayNotGiveItsSocketToTheGroup) {
    const TempDir directory;
    sh("echo iolens:x:54321: >" + directory / "group");
    enter_private_mounts();
    sh("mount --bind " + directory / "group /etc/group");
    Daemon daemon("--events cpu", "setpriv --bounding-set=-chown --inh-caps=-chown");
    EXPECT_THAT(daemon.job().err(), HasSubstr("the group iolens cannot use"));
    EXPECT_EQ(sh("stat -c %a:%g " + daemon.address().substr(5)), "660:0\n");
    const Daemon allowed("--events cpu");
    EXPECT_EQ(sh("stat -c %a:%g " + allowed.address().substr(5)), "660:54321\n");
}

}  // namespace
}  // namespace iolens::test
