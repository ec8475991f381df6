#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

TEST(Multipath, DmCountsEachRequestOnceAndALocalDiskHidesNoSubmitter) {
    const ScsiDisk paths;
    const NullDisk local;
    const MappedDisk mpath("mpatha", fmt::format("multipath 0 0 1 1 round-robin 0 2 1 {} 1 {} 1",
                                                 paths.path(), paths.other_path().path()));
    const Daemon daemon("--events block");
    sh(mpath.fio("--number_ios=100") + "; " + mpath.fio("--rw=write --sync=1 --number_ios=20"));
    for (const Disk* disk : std::initializer_list<const Disk*>{&local, &paths})
        sh("dd of=/dev/null iflag=direct bs=4k count=5 if=" + disk->path());

    const Json upper = daemon.report("-e block --sort op" + mpath.where());
    EXPECT_EQ(row(upper, {{"op", "read"}})["count"], 100);
    EXPECT_EQ(row(upper, {{"op", "write"}})["count"], 20);
    EXPECT_EQ(row(upper, {{"op", "write"}})["bytes"], 20 * 4096);
    const std::string reads = " --where op=read" + mpath.where() + local.where() + paths.where() +
                              paths.other_path().where();
    EXPECT_EQ(daemon.report("-e block --sort op" + reads)["count"], 110);
    const Json submitters = daemon.report("-e block --sort comm" + reads);
    EXPECT_EQ(row(submitters, {{"comm", "fio"}})["count"], 100);
    EXPECT_EQ(row(submitters, {{"comm", "dd"}})["count"], 10);
}

/// The guest's own NVMe target, over TCP, so that its one path can be taken away.
class NvmeMultipath : public testing::Test {
  protected:
    static std::string connect(const Disk& backing) {
        sh(fmt::format(R"(
            modprobe -a nvmet-tcp nvme-tcp; cd /sys/kernel/config/nvmet
            mkdir subsystems/iolens subsystems/iolens/namespaces/1 ports/1
            echo 1 >subsystems/iolens/attr_allow_any_host
            (cd subsystems/iolens/namespaces/1; echo {} >device_path; echo 1 >enable)
            cd ports/1; echo tcp >addr_trtype; echo ipv4 >addr_adrfam
            echo 127.0.0.1 >addr_traddr; echo 4420 >addr_trsvcid
            ln -s /sys/kernel/config/nvmet/subsystems/iolens subsystems/
            echo transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=iolens,reconnect_delay=1 >/dev/nvme-fabrics)",
                       backing.path()));
        const std::string find =
            "cd $(dirname $(grep -l ^iolens /sys/class/nvme-subsystem/*/subsysnqn)); printf %s "
            "nvme*n1";
        await("the namespace",
              [&] { return attempt("blockdev --getsz /dev/$(" + find + ")").code == 0; });
        return sh(find);
    }

    static Json reads(const Daemon& daemon, const Disk& head) {
        return row(daemon.report("-e block --where op=read --sort op" + head.where()));
    }

    const std::string controller = "cd /sys/class/nvme-fabrics/ctl/nvme*; ";
    NullDisk disk;
    std::optional<MappedDisk> mapped;
    Undo disconnect{"set +e; " + controller +
                    R"(echo 1 >delete_controller; cd /sys/kernel/config/nvmet
        rm -f ports/1/subsystems/iolens; rmdir ports/1 subsystems/iolens/namespaces/1 subsystems/iolens)"};
};

TEST_F(NvmeMultipath, AFailedOverReadCountsOnceAndIsStuckWhileThereIsNoPath) {
    const Disk head(connect(mapped.emplace("backing", "linear " + disk.path() + " 0")));
    const Daemon daemon("--events block,block.stage --stuck-after 500ms");
    const auto is_stuck_on = [&](const std::string& kname) {
        return daemon.report("-e block.stuck --sort op --where kname=" + kname)["count"] == 1;
    };
    const Undo stop("echo 0 >/sys/kernel/tracing/events/enable");
    mount_tracefs();
    sh(R"(cd /sys/kernel/tracing; echo >trace; echo 1 >events/nvme/nvme_complete_rq/enable
        dmsetup suspend backing)");
    sh(controller +
       "echo 10 >reconnect_delay");  // or the path can be back before a scan sees it gone
    Job reader(head.fio("--number_ios=1"));
    std::optional<Job> reset;
    {
        const Undo resume("dmsetup resume backing");
        await("the read", [&] { return !daemon.json("latency" + head.where())["stuck"].empty(); });
        reset.emplace("sh -c '" + controller + "echo 1 >reset_controller'");
        await("it to wait at the head", [&] { return is_stuck_on(head.name()); });
    }
    EXPECT_EQ(reader.wait().code, 0);
    reset->wait();
    EXPECT_EQ(reads(daemon, head)["count"], 1);
    EXPECT_EQ(reads(daemon, head)["errors"], 0);
    // The reset aborts the read, and so may its timeouts.
    EXPECT_EQ(row(daemon.report("-e block.action --sort action" + head.where()),
                  {{"action", "failover"}})["count"],
              std::stoi(sh("grep -c 'disk=.*status=0x[^0]' /sys/kernel/tracing/trace")));
}

TEST_F(NvmeMultipath, TheHeadHasItsThrottleAndItsErrors) {
    const Disk head(connect(disk));  // with no dm device, whose hooks would see the head too
    const Cgroup cgroup;
    cgroup.limit_reads(head, 5);  // so that emulation adds little to what fio waits
    const Daemon daemon("--events block,block.stage");
    const Json truth = fio_result(sh(cgroup.enter() + head.fio("--number_ios=40")))["read"];
    const double waited =
        40 * truth["lat_ns"]["mean"].get<double>() - reads(daemon, head)["self"].get<double>();
    EXPECT_NEAR(stage_time(daemon, head, "throttle"), waited, 0.15 * waited);

    sh(controller +
       "echo 0 >fast_io_fail_tmo; rm /sys/kernel/config/nvmet/ports/1/subsystems/iolens");
    await("the path to go", [&] { return sh(controller + "cat state") == "connecting\n"; });
    for (int read = 0; read < 3; ++read)
        EXPECT_NE(attempt("dd of=/dev/null iflag=direct bs=4k count=1 if=" + head.path()).code, 0);
    EXPECT_EQ(reads(daemon, head)["count"], 43);
    EXPECT_EQ(reads(daemon, head)["errors"], 3);
}

}  // namespace
}  // namespace iolens::test
