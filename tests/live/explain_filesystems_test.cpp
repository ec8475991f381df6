// The causes whose stacks and locks differ between file systems, and between kernels.
#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/incidents.h"

namespace iolens::test {
namespace {

void expect_each_cause_on(const std::string& type) {
    const Contention scene(type);
    const Daemon daemon("--interval 500ms");
    const Cgroup cgroup;
    const auto during = [&](const std::string& script) {
        return explain_during(daemon, cgroup, script);
    };
    const std::string fio = "fio --thread --time_based --runtime=3 --bs=4k --rw=write --name=job ";

    const Verdict reading =
        during(fio + "--direct=1 --rw=randread --size=16m --filename=" + scene.filesystem / "one");
    EXPECT_THAT(reading, is_calm());
    // XFS shares the lock for an append of whole blocks.
    const Verdict appending =
        during(scene.inode_load("one", 3) + (type == "xfs" ? " --bs=512" : ""));
    EXPECT_THAT(appending, leads_with({"inode-lock", "fio", "fio", 0.5, all_the_time(3, 3)}));
    // The event lock counts the wait for a CPU that follows a wake-up, and wall keeps that apart.
    const double contended = appending.findings.at(0).seconds;
    EXPECT_GT(appending.time.at("locks"),
              std::max(0.75 * contended - appending.time.at("run queue"), contended / 3));

    // Under emulation a loop device has answered before its submitter can sleep.
    std::optional<NullDisk> slow;
    std::optional<Filesystem> other;
    if (in_guest())
        other.emplace(slow.emplace("memory_backed=1 " + NullDisk::completing_in(10000)), type);
    const Filesystem& awaited = other ? *other : scene.filesystem;
    const Verdict syncing = during(
        fio + "--numjobs=8 --size=16m --fsync=1 --fallocate=none --create_on_open=1 --directory=" +
        awaited.path());
    EXPECT_THAT(syncing, leads_with({"journal-wait", "fio", "", 1, all_the_time(8, 3)}));
    EXPECT_NEAR(syncing.time.at("journal") / syncing.findings.at(0).seconds, 1, 0.1);

    const std::string file = awaited / "read";
    sh("dd if=/dev/zero bs=1M count=16 conv=fsync of=" + file);
    const Verdict missing =
        during(fio + "--ioengine=libaio --iodepth=16 --rw=randread --size=16m --filename=" + file);
    EXPECT_THAT(missing, leads_with({"blocking-submit", "fio", "", 0.6, all_the_time(1, 3)}));
    EXPECT_EQ(missing.main_wait(), "device");
}

TEST(ExplainOn, Ext4) {
    expect_each_cause_on("ext4");
}

TEST(ExplainOn, Xfs) {
    expect_each_cause_on("xfs");
}

TEST(ExplainOn, Btrfs) {
    expect_each_cause_on("btrfs");
}

}  // namespace
}  // namespace iolens::test
