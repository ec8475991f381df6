// Files, fsyncs, the page cache and the slowest operations, against fio and memory.stat.
#include <gmock/gmock.h>

#include "tests/support/planted.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

const std::string kFio = "fio --thread --output-format=json ";

/// By name.
Json files(const Daemon& daemon, const std::string& arguments) {
    const Json view = daemon.json("files " + arguments);
    Json all = Json::object();
    for (const Json& file : view["files"]) all[file["file"].get<std::string>()] = file;
    return all;
}

class Files : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, Files, testing::Values("ext4", "xfs", "btrfs"),
                         [](const auto& info) { return info.param; });

TEST_P(Files, EachWayOfDoingIoGivesFilesTheirShares) {
    constexpr std::pair<const char*, const char*> kWays[] = {
        {"direct", "--direct=1"},
        {"buffered", ""},
        {"mapped", "--ioengine=mmap"},
        {"aio", "--ioengine=libaio --direct=1 --iodepth=4"},
        {"uring", "--ioengine=io_uring --direct=1 --iodepth=4 --registerfiles"}};
    LoopDisk disk("1G");
    const Filesystem filesystem(disk, GetParam());
    sh("cd " + filesystem.path() +
       "; for way in direct buffered mapped aio uring; do mkdir $way; for size in 5 3 2; do head "
       "-c ${size}M /dev/zero >$way/$size; done; done; sync -f .");
    const Daemon daemon("");
    std::map<std::string, double> read;
    disk.stats();
    for (const auto& [way, options] : kWays) {
        std::string jobs;
        for (const char* rw : {"read", "write"})
            for (const int size : {5, 3, 2})
                jobs += fmt::format(" --name=job --rw={} --size={}m --filename={}/{}{}", rw, size,
                                    filesystem / way, size, size == 5 ? " --stonewall" : "");
        // With its buffers filled, since btrfs reads again into one that is not yet there.
        sh(fmt::format("MALLOC_PERTURB_=1 {}--bs=64k --fallocate=none {}{}", kFio, options, jobs));
        read[way] = disk.stats().read_bytes;
    }
    sh("sync -f " + filesystem.path());  // a kernel worker writes what is left

    const Json found = files(daemon, "--where mount=" + filesystem.path());
    for (const auto& [way, options] : kWays) {
        for (const char* amount : {"read", "written"}) {
            const auto of = [&](int size) {
                return found.at(fmt::format("{}/{}", filesystem / way, size))
                    .at(amount)
                    .template get<double>();
            };
            const double all = of(5) + of(3) + of(2);
            fmt::print("  {} {}: {:.3f} {:.3f} {:.3f} of {:.1f} MiB\n", way, amount, of(5) / all,
                       of(3) / all, of(2) / all, all / 0x1p20);
            EXPECT_NEAR(all / (amount == std::string("read") ? read[way] : 10 * 0x1p20), 1, 0.15)
                << way << ' ' << amount;
            for (const int size : {5, 3, 2})
                EXPECT_NEAR(of(size) / all, size / 10.0, 0.05) << way << ' ' << amount;
        }
    }
    const Json ring = daemon.report("-e uring --sort file --where mount=" + filesystem.path());
    EXPECT_NEAR(row(ring, {{"file", filesystem / "uring/5"}})["count"].get<double>(), 160, 16);
    if (in_guest())
        EXPECT_NEAR(
            daemon.report("-e aio --where file=" + filesystem / "aio/5")["count"].get<double>(),
            160, 16);
}

TEST_P(Files, FsyncsAreCountedAndTimedAsFioHasThem) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk, GetParam());
    const Daemon daemon("");
    slow.store.slow_down();
    // fio's clock runs on after the call, through a preemption or the first run of our own hook.
    sh("dd if=/dev/zero count=1 conv=fsync of=" + TempDir() / "other");
    const Json truth = fio_result(sh("nice -n -20 " + kFio +
                                     "--name=job --rw=write --bs=4k --size=400k --fallocate=none "
                                     "--create_on_open=1 --fsync=1 --filename=" +
                                     filesystem / "wal"))["sync"]["lat_ns"];
    const std::string where = " --where mount=" + filesystem.path();
    const Json calls = row(daemon.report("-e fsync --sort seen" + where));
    EXPECT_EQ(calls["count"], truth["N"]);
    EXPECT_NEAR(
        calls["self"].get<double>() / truth["N"].get<double>() / truth["mean"].get<double>(), 1,
        0.15);
    if (calls["seen"] == "whole") {
        fmt::print("  p99 {} ns, and fio's {} ns\n", calls["p99"].dump(),
                   truth["percentile"]["99.000000"].dump());
        EXPECT_NEAR(calls["p99"].get<double>() / truth["percentile"]["99.000000"].get<double>(), 1,
                    0.15);
        EXPECT_EQ(daemon.json("slow -e fsync" + where)["operations"].at(0)["file"],
                  filesystem / "wal");
    } else {
        EXPECT_FALSE(in_guest() || GetParam() == std::string("ext4"));
        EXPECT_THAT(sh(daemon.cli("report -e fsync" + where)), HasSubstr("only the sleeps"));
    }
    const Json found = files(daemon, where);
    EXPECT_NEAR(found.at(filesystem / "wal")["waited"].get<double>() / calls["self"].get<double>(),
                1, in_guest() ? 0.5 : 0.15);
    EXPECT_GT(found.at("[journal]")["written"], 100 * 512);
}

TEST_P(Files, RefaultsAgreeWithMemoryStatAndWritesAreNoMisses) {
    const LoopDisk disk("1G");
    const Filesystem filesystem(disk, GetParam());
    const Daemon daemon("--events cache");
    Cgroup cgroup;
    const std::string stat = filesystem / "stat";
    const std::string link = "; ln -s $PWD/memory.stat " + stat;
    cgroup.limit("memory", "echo 24M >memory.limit_in_bytes" + link, "echo 24M >memory.max" + link);
    const std::string file = filesystem / "table";
    const std::string of_file = "-e cache --sort refault --where file=" + file;
    sh("dd if=/dev/zero bs=1M count=48 conv=fsync of=" + file +
       "; dd iflag=nocache count=0 if=" + file);
    EXPECT_EQ(daemon.report(of_file)["total"], 0);

    sh(cgroup.enter() + "for pass in 1 2 3; do dd bs=64k of=/dev/null if=" + file + "; done");
    const Json reads = daemon.report(of_file);
    const double refaults = sum(reads, "count", {{"refault", "yes"}});
    const auto truth = [&] {
        return std::stod(sh("awk '$1 == \"workingset_refault_file\" { print $2 }' " + stat));
    };
    await("memory.stat to catch up", [&] { return truth() > 20'000; });
    fmt::print("  {} refaults, and memory.stat has {}\n", refaults, truth());
    EXPECT_NEAR(refaults / truth(), 1, 0.15);
    EXPECT_NEAR(sum(reads, "self", {{"refault", "no"}}) / 0x1p20, 48, 7);

    sh("dd if=/dev/zero bs=1M count=48 oflag=direct of=" + file + "; cat >/dev/null " + file);
    EXPECT_NEAR(sum(daemon.report(of_file), "count", {{"refault", "yes"}}), refaults, 1)
        << "it was truncated";
}

TEST(FilePaths, AreAsTheirProcessSeesThemAlsoInWritebackAndOnceDeleted) {
    const LoopDisk disk;
    const Filesystem filesystem(disk);
    sh("cd " + filesystem.path() + "; mkdir volume lower upper work");
    const Daemon daemon("");
    const std::string write = "dd if=/dev/zero bs=64k count=4 status=none ";
    Job container(fmt::format(R"(unshare -m sh -ec 'cd {0}; mount --bind volume /mnt
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay /opt
        head -c 4096 /dev/zero >/mnt/buffered; sync /mnt/buffered
        {1} of=/mnt/buffered conv=notrunc; {1} of=/opt/layered; {1} of=/opt/direct oflag=direct
        exec 3>/mnt/deleted; rm /mnt/deleted; {1} conv=fsync >&3; echo written; exec sleep 300')",
                              filesystem.path(), write));
    await("its writes", [&] { return !container.out().empty() || !container.err().empty(); });
    ASSERT_EQ(container.err(), "");
    sh("sync -f " + filesystem.path());

    const Json writes =
        daemon.report("-e block --sort file,mount,kind,dirtier --where op=write" + disk.where());
    const Json back{{"kind", "kernel"}, {"dirtier", "dd"}};
    for (auto [file, mount, more] : {std::tuple("/mnt/buffered", "/mnt", back),
                                     {"/opt/layered", "/opt", back},
                                     {"/opt/direct", "/opt", Json::object()},
                                     {"/mnt/deleted", "/mnt", Json::object()}}) {
        more.update({{"file", file}, {"mount", mount}});
        EXPECT_EQ(sum(writes, "bytes", more), 256 << 10) << more << writes["rows"];
    }
    EXPECT_GT(sum(writes, "bytes", {{"file", "[metadata]"}, {"mount", filesystem.path()}}), 0);
}

TEST(FilePaths, TwoContainersAndAChrootKeepTheirFilesAndMountsApart) {
    const LoopDisk first, second;
    const Filesystem one(first), other(second);
    sh(fmt::format("mkdir {0}/jail; cp /bin/busybox {0}/jail", one.path()));
    const Daemon daemon("");
    const std::string write = "dd if=/dev/zero bs=64k count=4 conv=fsync of=";
    for (const Filesystem* volume : {&one, &other})
        sh(fmt::format("unshare -m sh -c 'mount --bind {} /mnt; {}/mnt/apart'", volume->path(),
                       write));
    sh(fmt::format(
        "cd {}; sync jail/busybox; chroot jail /busybox sync /busybox; sync jail/busybox",
        one.path()));
    const Json view = daemon.json("files /mnt/apart");
    EXPECT_EQ(sum({{"rows", view["files"]}}, "fsyncs", {{"written", 256 << 10}}), 2)
        << view["files"];
    EXPECT_EQ(daemon.report("-e fsync --sort op --where mount=" + one.path())["count"], 2);
}

TEST(FilePaths, AFaultAndAHangHaveTheirFileButNotUnderNoNames) {
    SlowDisk slow;
    const Filesystem filesystem(slow.disk);
    const std::string file = filesystem / "secret";
    sh("dd if=/dev/zero bs=1M count=1 oflag=direct of=" + file);
    slow.store.slow_down();
    const Daemon daemon(""), nameless("--no-names");
    sh(kFio + "--name=job --ioengine=mmap --rw=randread --number_ios=40 --filename=" + file);
    EXPECT_GT(daemon.report("-e wall --where syscall=fault --where wait=cache-miss --where file=" +
                            file)["total"],
              150e6);

    sh("fsfreeze -f " + filesystem.path());
    const Job writer("sh -c 'echo >>" + file + "'");
    const Undo thaw("fsfreeze -u " + filesystem.path());
    await("the hang", [&] {
        return !daemon.json("threads --where mount=" + filesystem.path())["blocked"].empty();
    });
    EXPECT_THAT(daemon.json("threads --where mount=" + filesystem.path())["blocked"].at(0)["file"],
                testing::AnyOf(file, filesystem.path()));
    sh("fsfreeze -u " + filesystem.path());

    EXPECT_GT(files(nameless, "").at(filesystem.path())["read"], 40 * 4000);
    for (const char* command : {"files", "slow -n 999", "report -e wall --sort file,dir,title",
                                "report -e block --sort file,dir,title", "locks"})
        EXPECT_THAT(nameless.json(command).dump(),
                    testing::Not(testing::ContainsRegex("secret|\"title\":\"[^\"]")))
            << command;
}

TEST(HostSlow, OneSlowWriteHeadsAMillionFastReads) {
    const LoopDisk below("1G");
    const Filesystem filesystem(below);
    const LoopDisk disk("64M", filesystem / "image");
    const Daemon daemon("--interval 1s");
    // In a cgroup of their own, for which the loop device has another worker.
    const Cgroup cgroup;
    Job reads(fmt::format("sh -c '{}exec {}'", cgroup.enter(),
                          disk.fio("--ioengine=libaio --iodepth=32 --size=64m --loops=62")));
    await("the reads",
          [&] { return daemon.report("-e block --sort op" + disk.where())["count"] > 100'000; });

    sh("fsfreeze -f " + filesystem.path());
    const Time before = wall_time();
    Job write(disk.fio("--rw=write --number_ios=1 --offset=12345344"));
    const Undo thaw("fsfreeze -u " + filesystem.path());
    await("the write", [&] {
        return sh("awk '{ print $2 }' /sys/block/" + disk.name() + "/inflight") == "1\n";
    });
    const Time in_flight = wall_time();
    sh("sleep 0.7; fsfreeze -u " + filesystem.path());
    const double truth = fio_result(write.wait().out)["write"]["lat_ns"]["max"];
    EXPECT_GT(fio_result(reads.wait().out)["read"]["total_ios"], 1'000'000);

    const Json slowest = daemon.json("slow" + disk.where())["operations"].at(0);
    EXPECT_EQ(slowest["what"], "write") << slowest;
    EXPECT_NEAR(slowest["duration"].get<double>() / truth, 1, 0.05);
    EXPECT_EQ(slowest["offset"], 12345344);
    EXPECT_EQ(slowest["size"], 4096);
    EXPECT_EQ(slowest["comm"], "fio");
    EXPECT_EQ(slowest["file"], disk.path());
    EXPECT_THAT(time_of(slowest["start"]),
                testing::AllOf(testing::Gt(before), testing::Lt(in_flight)));
}

}  // namespace
}  // namespace iolens::test
