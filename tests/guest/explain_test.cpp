#include <gmock/gmock.h>

#include "tests/support/disks.h"
#include "tests/support/incidents.h"

namespace iolens::test {
namespace {

TEST(Explain, SlowAndFailingDevicesAndReclaim) {
    const NullDisk fast, slow(NullDisk::completing_in(40'000));
    const Daemon daemon("--events cpu,block,offcpu --interval 500ms --frequency 99");
    const auto first = [&](const std::string& script) {
        const std::vector<std::string> causes = causes_during(daemon, script);
        return causes.empty() ? "nothing" : causes.front();
    };
    const auto reads = [](const std::string& path, int count) {
        return fmt::format(
            "dd if={} of=/dev/null iflag=direct bs=4k count={} conv=noerror 2>/dev/null || true",
            path, count);
    };
    EXPECT_EQ(first(reads(fast.path(), 100)), "nothing");
    EXPECT_EQ(first(reads(fast.path(), 100) + "; " + reads(slow.path(), 60)), "slow-device");

    const auto through = [&](const std::string& name, const std::string& target,
                             const std::string& script) {
        sh(
            fmt::format("modprobe -a dm-delay dm-flakey; DM_DISABLE_UDEV=1 dmsetup create {} "
                        "--table '0 262144 {}'",
                        name, target));
        const Undo remove(
            fmt::format("export DM_DISABLE_UDEV=1; dmsetup resume {0}; dmsetup remove {0}", name));
        await("the hooks for bios",
              [&] { return sh(daemon.cli("status")).find("bio-based") != std::string::npos; });
        return first(script);
    };
    EXPECT_EQ(through("slow", "delay " + fast.path() + " 0 40", reads("/dev/mapper/slow", 60)),
              "slow-device");
    EXPECT_EQ(through("bad", "flakey " + fast.path() + " 0 0 100", reads("/dev/mapper/bad", 5)),
              "io-errors");
    EXPECT_EQ(through("held", "linear " + fast.path() + " 0",
                      "export DM_DISABLE_UDEV=1; dmsetup suspend held; (" +
                          reads("/dev/mapper/held", 1) + ") & sleep 5; dmsetup resume held; wait"),
              "stuck-io");

    const Undo remove("rmdir /sys/fs/cgroup/tight");
    sh("cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir tight; echo 16M "
       ">tight/memory.max");
    // A reader for each CPU, and for long enough that the samples of reclaim are many.
    EXPECT_EQ(
        first("echo $$ >/sys/fs/cgroup/tight/cgroup.procs; for skip in 0 512; do timeout 8 dd if=" +
              fast.path() + " of=/dev/null bs=1M skip=$skip & done; wait"),
        "memory-reclaim");
}

}  // namespace
}  // namespace iolens::test
