// The causes whose stacks and locks differ between file systems. They also run in a guest:
//
//   scripts/guest 6.1 build/bin/live_tests --gtest_filter='HostExplainOn.*'
#include <gmock/gmock.h>

#include "tests/support/contention.h"
#include "tests/support/incidents.h"

namespace iolens::test {
namespace {

void expect_each_cause_on(const std::string& type) {
    const Contention scene(type);
    const Daemon daemon("--interval 500ms");
    const auto first = [&](const std::string& script) {
        const std::vector<std::string> found = causes_during(daemon, script);
        return found.empty() ? "nothing" : found.front();
    };
    const std::string fio = "fio --thread --time_based --runtime=3 --bs=4k --rw=write --name=job ";
    const std::string growing =
        " --fallocate=none --create_on_open=1 --directory=" + scene.filesystem.path();

    EXPECT_EQ(
        first(fio + "--direct=1 --rw=randread --size=16m --filename=" + scene.filesystem / "one"),
        "nothing");
    // XFS shares the lock for an append of whole blocks.
    EXPECT_EQ(first(scene.inode_load("one", 3) + (type == "xfs" ? " --bs=512" : "")), "inode-lock");
    EXPECT_EQ(first(fio + "--numjobs=8 --size=16m --fsync=1" + growing), "journal-wait");

    // Under emulation a loop device has answered before its submitter can sleep.
    std::optional<NullDisk> slow;
    std::optional<Filesystem> other;
    if (in_guest())
        other.emplace(slow.emplace("memory_backed=1 " + NullDisk::completing_in(2000)), type);
    const std::string file = (other ? *other : scene.filesystem) / "read";
    sh("dd if=/dev/zero bs=1M count=16 conv=fsync of=" + file);
    EXPECT_EQ(
        first(fio + "--ioengine=libaio --iodepth=16 --rw=randread --size=16m --filename=" + file),
        "blocking-submit");
}

TEST(HostExplainOn, Ext4) {
    expect_each_cause_on("ext4");
}

TEST(HostExplainOn, Xfs) {
    expect_each_cause_on("xfs");
}

TEST(HostExplainOn, Btrfs) {
    expect_each_cause_on("btrfs");
}

}  // namespace
}  // namespace iolens::test
