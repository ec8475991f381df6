// The history on a disk that fails, and under a clock that jumps.
#include <gmock/gmock.h>

#include "tests/support/disks.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

std::string problem(const Daemon& daemon) {
    return daemon.json("status")["history"]["problem"];
}

void await_durable(const Daemon& daemon) {
    const Json now = timestamp();
    await("the present to be durable",
          [&] { return daemon.json("status")["durable_until"] > now; });
}

int reads(const Daemon& daemon, const Disk& disk) {
    return daemon.report("-e block --since 2000-01-01 --until 2100-01-01 --sort op" +
                         disk.where())["count"];
}

TEST(DataDisk, FullHungOrReadOnlyItCostsNoInterval) {
    const NullDisk disk;
    const LoopDisk data("32M");
    const Filesystem filesystem(data);
    const std::string at = filesystem.path();
    // A file system cannot be made read-only under an open file, so the daemon meets that at its
    // start.
    sh("mount -o remount,ro " + at);
    Daemon daemon("--events block --interval 500ms --data-dir " + filesystem / "history");
    const Watcher watcher(daemon.cli("watch -e block --sort op" + disk.where()));

    int expected = 0;
    const auto endure = [&](const std::string& fault, const std::string& symptom,
                            const std::string& cure) {
        attempt(fault);
        {
            const Undo undo(cure);
            await(symptom, [&] { return problem(daemon).find(symptom) != std::string::npos; });
            sh(disk.fio("--number_ios=100"));
            expected += 100;
            watcher.catch_up();
            EXPECT_EQ(watcher.count(), expected) << symptom;
            EXPECT_EQ(reads(daemon, disk), expected) << symptom;
            EXPECT_GT(daemon.json("status")["history"]["backlog"], 0) << symptom;
        }
        await_durable(daemon);
        EXPECT_EQ(problem(daemon), "");
    };
    endure("true", "cannot open its directory", "mount -o remount,rw " + at);
    endure("dd if=/dev/zero bs=64k of=" + at + "/filler; sync; cat /dev/zero >>" + at + "/filler",
           "full", "rm " + at + "/filler");
    endure("fsfreeze -f " + at, "has not answered", "fsfreeze -u " + at);
    EXPECT_EQ(watcher.gaps(), 0);

    daemon.restart(SIGKILL);
    EXPECT_EQ(reads(daemon, disk), expected);
    EXPECT_EQ(daemon.report("-e block --since 1h --sort op")["gaps"].size(), 1U);
}

TEST(DataDisk, APowerCutKeepsAllThatWasDurable) {
    const NullDisk disk;
    const TempDir images, after;
    const LoopDisk data("32M", images / "disk");
    const Filesystem filesystem(data);
    {
        Daemon daemon("--events block --interval 500ms --data-dir " + filesystem.path());
        sh(disk.fio("--number_ios=100"));
        await_durable(daemon);
        // What has reached the device, without what is still in the page cache above it.
        daemon.job().process().signal(SIGSTOP);
        sh("cp " + images / "disk " + images / "copy");
    }
    const Undo unmount("umount " + after.path());
    sh("mount -o loop " + images / "copy " + after.path());
    EXPECT_EQ(reads(Daemon("--events block --data-dir " + after.path()), disk), 100);
}

TEST(Clock, StepsNeitherLoseNorDoubleAnInterval) {
    const NullDisk disk;
    const Daemon daemon("--events block --interval 500ms");
    const Watcher watcher(daemon.cli("watch -e block --sort op" + disk.where()));
    for (const char* step : {"-1 hour", "+400 days", "-400 days", "+1 hour"})
        sh(fmt::format("date -s '{}'; {}", step, disk.fio("--number_ios=100")));
    await("the watcher", [&] { return watcher.count() >= 400; });
    await_durable(daemon);
    EXPECT_EQ(watcher.count(), 400);
    EXPECT_EQ(reads(daemon, disk), 400);
}

}  // namespace
}  // namespace iolens::test
