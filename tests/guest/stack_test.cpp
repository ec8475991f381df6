// Planted delays, stacked devices and function hooks.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

bool follows_bios(const Daemon& daemon) {
    return daemon.json("status").dump().find("bio-based") != std::string::npos;
}

Json throttle_of(const Daemon& daemon, const Disk& disk) {
    return row(
        daemon.report("-e block.stage --where stage=throttle --sort by" + disk.where()))["by"];
}

TEST(Stages, IocostAndALimitAreNamed) {
    const NullDisk costly, limited;
    const Cgroup cgroup;
    cgroup.limit_reads(limited, 20);
    sh(
        fmt::format("cd /sys/fs/cgroup; disk=$(cat /sys/block/{}/dev); "
                    "echo $disk ctrl=user model=linear rbps=1000000000 rseqiops=20 rrandiops=20 "
                    ">io.cost.model; "
                    "echo $disk enable=1 ctrl=user min=100 max=100 >io.cost.qos",
                    costly.name()));
    const Daemon daemon("--events block,block.stage");
    for (const auto& [disk, by] : {std::pair(&costly, "iocost"), {&limited, "limit"}}) {
        const Json reads = fio_result(sh(cgroup.enter() + disk->fio("--number_ios=40")))["read"];
        const double waited = 40 * reads["lat_ns"]["mean"].get<double>();
        EXPECT_EQ(throttle_of(daemon, *disk), by);
        EXPECT_NEAR(stage_time(daemon, *disk, "throttle"), waited, 0.15 * waited) << by;
    }
}

TEST(AsyncIo, CountsAndMeanLatencyAreFios) {
    // Long beside the milliseconds that fio itself takes under emulation.
    const NullDisk disk(NullDisk::completing_in(40'000));
    const Daemon daemon("--events aio,uring");
    for (const auto& [event, engine] :
         {std::pair("aio", "libaio"), std::pair("uring", "io_uring")}) {
        if (event == std::string("uring") && sh("uname -r").starts_with("5.10.")) {
            EXPECT_THAT(sh(daemon.cli("status")), testing::HasSubstr("it takes Linux 5.19"));
            continue;
        }
        const Json job = fio_result(sh(disk.fio(
            fmt::format("--ioengine={} --rw=randrw --iodepth=4 --io_size=1200k", engine))));
        const Json report = daemon.report(fmt::format("-e {} --sort op", event));
        EXPECT_TRUE(report["exact"]) << event;
        for (const char* op : {"read", "write"}) {
            const Json ours = row(report, {{"op", op}});
            const double mean = ours["self"].get<double>() / ours["count"].get<double>();
            const double theirs = job[op]["lat_ns"]["mean"];
            EXPECT_EQ(ours["count"], job[op]["total_ios"]) << event;
            EXPECT_EQ(ours["bytes"], job[op]["io_bytes"]) << event;
            EXPECT_NEAR(mean, theirs, 0.15 * theirs) << event;
            fmt::print("{} {}: {} operations, mean {:.0f} us; fio {:.0f} us\n", event, op,
                       ours["count"].dump(), mean / 1e3, theirs / 1e3);
        }
    }
    EXPECT_EQ(share_under(daemon.report("-e aio --sort symbol"), "io_submit_one"), 1);

    sh("aio_fsync " + disk.path() + " 25");
    EXPECT_EQ(row(daemon.report("-e aio --sort op"), {{"op", "fsync"}})["count"], 25);
}

TEST(Stages, EachDelayLandsInItsOwnStageWithOrWithoutFunctionHooks) {
    for (const std::string flags : {"", " --no-function-hooks"}) {
        const std::string slow = NullDisk::completing_in(40'000);  // long beside emulation's delays
        const NullDisk device(slow), tags(slow + " hw_queue_depth=2"),
            queue(slow + " hw_queue_depth=2"), writeback(NullDisk::completing_in(10'000));
        device.set("scheduler", "none");
        tags.set("scheduler", "none");
        queue.set("scheduler", "mq-deadline");
        queue.set("nr_requests", "64");
        writeback.set("wbt_lat_usec", "1000");
        const Daemon daemon("--events block,block.stage" + flags);
        const std::string deep = "--ioengine=libaio --iodepth=16 --number_ios=100";
        sh(device.fio("--number_ios=25"));
        const Json starved = fio_result(sh(tags.fio(deep)));
        sh(queue.fio(deep));
        sh(writeback.fio("--rw=randwrite --direct=0 --number_ios=1000") + "; sync");

        EXPECT_NEAR(stage_time(daemon, device, "device"), 1e9, 0.2e9);
        EXPECT_LT(stage_time(daemon, device, "queue"), 0.1e9);
        EXPECT_EQ(stage_time(daemon, device, "tag") + stage_time(daemon, device, "throttle"), 0);

        const double submitting = 100 * starved["read"]["slat_ns"]["mean"].get<double>();
        EXPECT_NEAR(stage_time(daemon, tags, "tag"), submitting, 0.25 * submitting) << flags;
        EXPECT_GT(stage_time(daemon, queue, "queue"), 4 * stage_time(daemon, queue, "device"));
        EXPECT_EQ(stage_time(daemon, queue, "tag"), 0);
        EXPECT_EQ(throttle_of(daemon, writeback), "wbt") << flags;
    }
}

TEST(StackedDevices, ADelayIsInItsOwnLayerAndLayersAreNotSummed) {
    const NullDisk disk;
    const Daemon daemon("--events block,block.stage");
    EXPECT_FALSE(follows_bios(daemon));
    {
        const MappedDisk slow("slow", "delay " + disk.path() + " 0 20");
        await("the bio hooks", [&] { return follows_bios(daemon); });
        const double theirs = fio_result(sh(slow.fio("--number_ios=50")))["read"]["lat_ns"]["mean"];

        const std::string both = slow.where() + disk.where();
        const Json report = daemon.report("-e block --sort device,kname" + both);
        const Json upper = row(report, {{"device", "slow"}, {"kname", "dm-0"}});
        EXPECT_EQ(upper["count"], 50);
        EXPECT_NEAR(upper["self"].get<double>() / 50, theirs, 0.15 * theirs);
        EXPECT_GT(upper["p50"], 15e6);
        EXPECT_LT(row(report, {{"device", disk.name()}})["p50"], 2e6);
        EXPECT_EQ(report["count"], 50);
        EXPECT_EQ(row(daemon.report("-e block --sort op" + both))["count"], 50);
        EXPECT_GT(stage_time(daemon, slow, "device"), 10 * stage_time(daemon, disk, "device"));
    }
    await("the bio hooks to go", [&] { return !follows_bios(daemon); });
}

TEST(StackedDevices, MdAndZramAreMeasured) {
    const NullDisk left, right;
    // The first open of the array reads its partition table.
    const Undo remove("mdadm --stop /dev/md0; modprobe -r zram");
    sh(
        fmt::format("modprobe -a zram raid0; echo 16M >/sys/block/zram0/disksize; "
                    "mdadm --build /dev/md0 --level=0 --chunk=64 --raid-devices=2 {} {}; blockdev "
                    "--getsz /dev/md0",
                    left.path(), right.path()));
    const Daemon daemon("--events block --stuck-after 500ms");
    for (const char* name : {"md0", "zram0"}) {
        const Disk disk(name);
        sh(disk.fio("--bs=128k --number_ios=30"));
        const Json reads = row(daemon.report("-e block --sort device" + disk.where()));
        EXPECT_EQ(reads["count"], 30) << name;
        EXPECT_EQ(reads["bytes"], 30 << 17) << name;
    }
    EXPECT_THAT(daemon.json("latency")["stuck"], testing::IsEmpty());
}

TEST(StackedDevices, IoInASuspendedDeviceIsListedAndThenHasItsTrueLatency) {
    const NullDisk disk;
    const MappedDisk mapped("paused", "linear " + disk.path() + " 0");
    expect_hang_is_listed(Daemon("--events block"), mapped, "dmsetup suspend paused",
                          "dmsetup resume paused");
}

TEST(DeviceNames, PartitionsAndMultipathPathsResolve) {
    const NullDisk disk("memory_backed=1");
    sh("echo ,16M | sfdisk -q " + disk.path() + "; modprobe nvme");
    await("the NVMe drives",
          [] { return attempt("test -b /dev/nvme0n1 -a -b /dev/nvme1n1").code == 0; });
    const std::string path = sh("cd /sys/block; set -- nvme*c*; printf %s $1");
    const Disk partition(disk.name() + "p1"), head(path.substr(0, 5) + "n1");
    const Daemon daemon("--events block");
    sh(partition.fio("--number_ios=20") + "; " + head.fio("--number_ios=30"));

    const Json report = daemon.report("-e block --sort device,kname,partition");
    EXPECT_EQ(row(report, {{"device", disk.name()}, {"partition", partition.name()}})["count"], 20);
    EXPECT_EQ(row(report, {{"device", head.name()}, {"kname", path}})["count"], 30);
}

TEST(Writeback, BelongsToTheCgroupThatDirtiedThePages) {
    const LoopDisk disk;
    const Filesystem filesystem(disk);
    const Cgroup owner;
    const Daemon daemon("--events block");
    sh(owner.enter() + "dd if=/dev/zero bs=1M count=8 of=" + filesystem / "file");
    sh("sync");
    const Json written =
        row(daemon.report("-e block --sort comm,cgroup --where symbol=wb_workfn" + disk.where()),
            {{"cgroup", owner.name()}});
    EXPECT_THAT(written["comm"].get<std::string>(), testing::StartsWith("kworker"));
    EXPECT_EQ(written["bytes"], 8 << 20);
}

TEST(Functions, HaveCountsTimeAndCallersInTheKernelAndInModules) {
    const NullDisk disk(NullDisk::completing_in(40'000));
    const TempDir directory;
    const Daemon daemon("--events block");
    const std::string file = directory / "file";
    const bool in_modules = std::filesystem::exists("/sys/kernel/btf/null_blk");
    sh(daemon.cli(fmt::format("record -a -e func:blkdev_read_iter {} -o {} -- {}",
                              in_modules ? "-e func:null_queue_rq" : "", file,
                              disk.fio("--number_ios=40"))));
    const auto report = [&](const std::string& arguments) {
        return Json::parse(sh("iolens report --format json -i " + file + " " + arguments));
    };
    const Json reads = row(report("-e func:blkdev_read_iter --sort host"));
    EXPECT_EQ(reads["count"], 40);
    EXPECT_NEAR(reads["p50"].get<double>(), 44e6, 6e6);
    EXPECT_EQ(share_under(report("-e func:blkdev_read_iter --sort symbol"), "vfs_read"), 1);
    if (in_modules)
        EXPECT_EQ(report("-e func:null_queue_rq --sort host")["count"], 40);
    else
        EXPECT_THAT(attempt(daemon.cli("record -e func:null_queue_rq -o " + file)).err,
                    testing::HasSubstr("takes Linux 5.11"));

    // lib/ is built without the tracing stubs, and Linux 5.10 has no types for such functions.
    EXPECT_THAT(attempt(daemon.cli("record -e func:sbitmap_prepare_to_wait -o " + file)).err,
                testing::HasSubstr(in_modules ? "cannot trace" : "no such function"));
}

}  // namespace
}  // namespace iolens::test
