// The waits that take swap, cgroup v2 or an NFS server.
#include <gmock/gmock.h>

#include "tests/support/planted.h"

namespace iolens::test {
namespace {

TEST(WallOnSystem, MemoryWaitsHaveTheirReasons) {
    const Daemon daemon("--events wall,block");
    {
        Cgroup limited;
        limited.limit("memory", "", "echo 32M >memory.high");
        Planted(daemon, "allocate 3", limited.enter()).expect_wait("blocked", "reclaim");
    }
    const NullDisk disk("memory_backed=1 " + NullDisk::completing_in(5000));
    sh(fmt::format("mkswap {0}; swapon {0}; echo 0 >/proc/sys/vm/page-cluster", disk.path()));
    const Undo off("echo 3 >/proc/sys/vm/page-cluster; swapoff " + disk.path());
    const Cgroup swapped;
    Planted(daemon, "swap-in 2 /sys/fs/cgroup" + swapped.name() + "/memory.reclaim",
            swapped.enter())
        .expect_wait("blocked", "swap");
}

TEST(WallOnSystem, AnNfsWaitHasItsReasonAndADeadServerHoldsUpNoFacts) {
    const NullDisk disk("memory_backed=1 " + NullDisk::completing_in(5000));
    const Filesystem exported(disk);
    const TempDir mounted;
    sh(fmt::format(R"(modprobe -a nfsd nfsv4; mount -t nfsd nfsd /proc/fs/nfsd
        echo 10 >/proc/fs/nfsd/nfsv4gracetime; mount -t tmpfs none /var/lib/nfs; touch /var/lib/nfs/etab
        exportfs -o rw,sync,no_root_squash,fsid=0 127.0.0.1:{}; rpc.nfsd -N 3 -H 127.0.0.1 2)",
                   exported.path()));
    const Job exports("rpc.mountd --foreground -N 2 -N 3");
    const Undo stop(fmt::format(
        "rpc.nfsd -N 3 -H 127.0.0.1 2; umount -l {}; exportfs -ua; rpc.nfsd 0", mounted.path()));
    sh(fmt::format("mount -t nfs4 127.0.0.1:/ {0}; touch {0}/file", mounted.path()));
    const Daemon daemon("--events wall");
    Planted(daemon, "chmod-and-fsync 2 " + mounted / "file").expect_wait("blocked", "nfs");

    sh("fsfreeze -f " + exported.path());
    Job hung("chmod 644 " + mounted / "file");
    {
        const Undo thaw("fsfreeze -u " + exported.path());
        const std::string where = fmt::format(" --where pid={}", hung.process().pid());
        await("the hang", [&] { return !daemon.json("threads" + where)["blocked"].empty(); });
        EXPECT_EQ(daemon.json("threads" + where)["blocked"][0]["wait"], "nfs");
        const auto known_for = [&] {
            return daemon.report("-e fact.setting --where fact=mount.type --where mount=" +
                                 mounted.path())["total"];
        };
        const Json before = known_for();
        await("the mount's facts", [&] { return known_for() > before; });
    }
    hung.wait();
}

}  // namespace
}  // namespace iolens::test
