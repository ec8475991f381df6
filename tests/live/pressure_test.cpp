// The daemon under strain that changes nothing on the system.
#include <list>

#include <gmock/gmock.h>

#include "tests/support/stages.h"
#include "tests/support/watching.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(HostPressure, AForkStormAndTenThousandThreadsLeaveTotalsExactInTwoDaemonsAtOnce) {
    const LoopDisk disk;
    // One softirq that tracers are not shown takes every pending completion with it.
    disk.set("nr_requests", "4");
    const Daemon first(""), second("");
    Witness witness(disk);
    sh(fmt::format(
        "seq 1000 | xargs -P 8 -I _ dd if={} of=/dev/null iflag=direct bs=4k count=1 status=none",
        disk.path()));
    sh("crowd 10000 " + disk.path());
    const double reads = 11'000 - witness.unseen_reads();
    for (const Daemon* daemon : {&first, &second}) expect_reads(*daemon, disk, reads);
}

TEST(HostPressure, AHundredThousandDistinctStacksInOneInterval) {
    const LoopDisk disk;
    const Daemon daemon("--events block --interval 1h --stack-rate 20000");
    Witness witness(disk);
    double reads = 0;
    // Where reads are faster than the stack rate, it takes several passes.
    await("the stacks", [&] {
        sh("maze 131072 " + disk.path());
        reads += 131'072;
        return std::stoi(
                   sh(daemon.cli("export -e block --format folded -o /dev/stdout" + disk.where()) +
                      " | wc -l")) > 100'000;
    });
    expect_reads(daemon, disk, reads - witness.unseen_reads());
}

TEST(HostPressure, StoppedForManyIntervalsItsSampleTableFillsAndItsTotalsStayRight) {
    LoopDisk disk;
    const TempDir directory;
    Daemon daemon("--events cpu,block --frequency 250 --interval 200ms");
    Witness witness(disk);
    daemon.job().process().signal(SIGSTOP);
    const Time stopped = wall_time();
    // The table has about 500 rows for each CPU. A reader of an empty file never sleeps, so each of
    // these takes a row or more.
    sh(
        fmt::format("touch {1}; maze 131072 {0} & seq $((1000 * $(nproc))) | xargs -P $(nproc) -I "
                    "_ maze 20000 {1}; wait",
                    disk.path(), directory / "empty"));
    const Duration pause = wall_time() - stopped;
    daemon.job().process().signal(SIGCONT);

    expect_reads(daemon, disk, disk.stats().reads - witness.unseen_reads());
    const Json cpu = daemon.report("-e cpu --sort comm");
    EXPECT_GT(cpu["losses"].value("samples_full", 0), 200) << cpu["losses"];
    EXPECT_GT(cpu["covered_ns"], absl::ToInt64Nanoseconds(pause));
    EXPECT_THAT(cpu["gaps"], testing::IsEmpty());
}

TEST(HostPressure, OperationsThatFindNoRoomInFlightAreCountedAsLost) {
    const LoopDisk disk;
    const Daemon daemon("--events uring");
    const Cgroup cgroup;
    cgroup.limit_reads(disk, 1);
    // So deep that every read is submitted before the first ends.
    Job load("sh -c '" + cgroup.enter() + "exec " +
             disk.fio("--ioengine=io_uring --force_async=1 --bs=512 --iodepth=16384 "
                      "--iodepth_batch_submit=16384 --number_ios=16384 --numjobs=3") +
             "'");
    const auto reads = [&] { return daemon.report("-e uring --sort op"); };
    await("the table to fill", [&] { return reads()["losses"].contains("untracked"); });
    cgroup.limit_reads(disk, 10'000'000);
    const int submitted = fio_result(load.wait().out)["read"]["total_ios"];

    const Json report = reads();
    EXPECT_FALSE(report["exact"]);
    EXPECT_EQ(report["count"].get<int>() + report["losses"]["untracked"].get<int>(), submitted);
    sh(disk.fio("--ioengine=io_uring --iodepth=64 --number_ios=20000"));
    EXPECT_EQ(reads()["count"].get<int>() - report["count"].get<int>(), 20'000);
}

TEST(HostPressure, AThousandCgroupsKeepTheirOwnReads) {
    const LoopDisk disk;
    const TempDir mounted;
    const Daemon daemon("--events block --stack-rate 5000");
    Witness witness(disk);
    const std::string parent = mounted / fmt::format("iolens-test-{}", getpid());
    const Undo remove(fmt::format("rmdir {0}/*/ {0}; umount {1}", parent, mounted.path()));
    sh(fmt::format("mount -t cgroup2 none {}; mkdir {}", mounted.path(), parent));
    sh(fmt::format(R"(cd {}; seq 1000 | xargs mkdir
        for i in $(seq 1000); do sh -c "echo \$\$ >$i/cgroup.procs; exec maze 1 {}"; done)",
                   parent, disk.path()));

    const double reads = 1000 - witness.unseen_reads();
    expect_reads(daemon, disk, reads);
    const Json report = daemon.report("-e block --sort cgroup" + disk.where());
    EXPECT_EQ(report["rows"].size(), reads);
    EXPECT_EQ(row(report, {{"cgroup", fmt::format("/iolens-test-{}/777", getpid())}})["count"], 1);
}

TEST(HostPressure, WithEachCapabilityMissingItCountsOrSaysWhatItNeeds) {
    const std::vector<std::pair<std::string, std::string>> cures = {
        {"-sys_admin", ""},
        {"-bpf", ""},
        {"-perfmon", ""},
        {"-dac_read_search", ""},
        {"-syslog", "CAP_SYSLOG"},
        {"-sys_ptrace", "CAP_SYS_PTRACE"},
        {"-sys_admin,-checkpoint_restore", "CAP_CHECKPOINT_RESTORE"}};
    for (const auto& [dropped, cure] : cures) {
        SCOPED_TRACE(dropped);
        const LoopDisk disk;
        const Daemon daemon("--events block", "setpriv --bounding-set " + dropped);
        sh("maze 10 " + disk.path());
        expect_reads(daemon, disk, 10);
        if (!cure.empty()) EXPECT_THAT(sh(daemon.cli("status")), HasSubstr(cure));
    }
    for (const auto& [arguments, cure] :
         {std::pair("-sys_admin,-bpf iolensd", "needs CAP_BPF"),
          std::pair("-sys_admin,-perfmon iolensd", "needs CAP_PERFMON"),
          std::pair("-sys_admin iolensd --hook-cap 1%", "needs CAP_SYS_ADMIN")}) {
        const TempDir directory;
        EXPECT_THAT(attempt(fmt::format("setpriv --bounding-set {} --no-history --listen unix:{}",
                                        arguments, directory / "socket"))
                        .err,
                    HasSubstr(cure));
    }
}

TEST(HostPressure, MalformedOversizedAndAbandonedRequestsCostOnlyThemselves) {
    enter_private_network();
    const Daemon daemon(
        "--events cpu --http 127.0.0.1:7401 --pprof --listen 127.0.0.1:7400 --insecure");
    for (const char* port : {"7400", "7401"})
        for (const char* request :
             {"head -c 1M /dev/urandom",
              R"(printf 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'; head -c 1M /dev/urandom)",
              R"(printf 'GET /'; head -c 4M /dev/zero | tr '\0' a)",
              R"(printf 'POST /metrics HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n')",
              R"(printf 'GET /debug/pprof/cpu?seconds=1 HTTP/1.1\r\n\r\n')"})
            attempt(
                fmt::format("timeout 5 bash -c \"({}) >/dev/tcp/127.0.0.1/{}\"", request, port));
    for (int client = 0; client < 5; ++client)
        Watcher(daemon.cli("watch --interval 1s")).process().signal(SIGKILL);

    EXPECT_THAT(sh("curl -sf --noproxy '*' 127.0.0.1:7401/metrics"), HasSubstr("iolens_event_on"));
    EXPECT_THAT(sh("iolens status --insecure --host 127.0.0.1:7400"), HasSubstr("cpu"));
}

// The table was sized before these disks came, so the CPUs come to share their meters.
TEST(HostPressure, CpusThatShareAMeterLoseNoCount) {
    const Daemon daemon("--events block,block.stage");
    std::list<LoopDisk> disks(100);
    daemon.report("-e block --sort op");
    Witness witness(disks.front());
    sh(fmt::format(
        "for cpu in $(seq 0 $(($(nproc) - 1))); do taskset -c $cpu maze 30000 {} & done; wait",
        disks.front().path()));
    const double reads = disks.front().stats().reads - witness.unseen_reads();
    expect_reads(daemon, disks.front(), reads);
    const Json sizes = daemon.report("-e block.size --sort op" + disks.front().where());
    EXPECT_EQ(sizes["total"], 4096 * sizes["count"].get<double>());
    EXPECT_EQ(sizes["count"], daemon.report("-e block --sort op" + disks.front().where())["count"]);
}

}  // namespace
}  // namespace iolens::test
