#include <gmock/gmock.h>

#include "tests/support/disks.h"
#include "tests/support/incidents.h"

namespace iolens::test {
namespace {

TEST(Explain, SlowAndFailingDevicesAndReclaim) {
    const NullDisk fast, slow(NullDisk::completing_in(40'000));
    const Daemon daemon("--events cpu,block,offcpu --interval 500ms --frequency 99");
    const auto during = [&](const std::string& script) { return explain_during(daemon, script); };
    const auto reads = [](const std::string& path, int count) {
        return fmt::format(
            "dd if={} of=/dev/null iflag=direct bs=4k count={} conv=noerror 2>/dev/null || true",
            path, count);
    };
    EXPECT_THAT(during(reads(fast.path(), 100)), is_calm());
    const Incident slowed{"slow-device", "dd", "", 60 * 0.03, 60 * 0.06};
    EXPECT_THAT(during(reads(fast.path(), 100) + "; " + reads(slow.path(), 60)),
                leads_with(slowed));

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
        return during(script);
    };
    EXPECT_THAT(through("slow", "delay " + fast.path() + " 0 40", reads("/dev/mapper/slow", 60)),
                leads_with(slowed));
    // dd goes on to fail all 32,768 blocks, in some microseconds each.
    EXPECT_THAT(through("bad", "flakey " + fast.path() + " 0 0 100", reads("/dev/mapper/bad", 5)),
                leads_with({"io-errors", "dd", "", 0.1, 2}));
    EXPECT_THAT(
        through("held", "linear " + fast.path() + " 0",
                "export DM_DISABLE_UDEV=1; dmsetup suspend held; (" + reads("/dev/mapper/held", 1) +
                    ") & sleep 5; dmsetup resume held; wait"),
        leads_with({"stuck-io", "dd", "", 3, 6}));

    const Undo remove("rmdir /sys/fs/cgroup/tight");
    sh("cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir tight; echo 16M "
       ">tight/memory.max");
    // A reader for each CPU, and for long enough that the samples of reclaim are many.
    EXPECT_THAT(
        during(
            "echo $$ >/sys/fs/cgroup/tight/cgroup.procs; for skip in 0 512; do timeout 8 dd if=" +
            fast.path() + " of=/dev/null bs=1M skip=$skip & done; wait"),
        leads_with({"memory-reclaim", "dd", "", 0.5, 16}));
}

}  // namespace
}  // namespace iolens::test
