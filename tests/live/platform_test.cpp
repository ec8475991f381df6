// What must hold on every kernel and processor, with the default events. A daemon is slow to start
// under emulation, so one serves for all of it.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/planted.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

void expect_no_source_missing(Daemon& daemon) {
    EXPECT_THAT(daemon.job().err(), testing::Not(testing::HasSubstr("runs on the basic programs")));
    const Json status = daemon.json("status");
    for (const Json& source : status["sources"]) {
        if (source["on"]) continue;
        const std::string event = source["event"], detail = source["detail"];
        EXPECT_TRUE((event == "aio" && detail.starts_with("this kernel refuses function hooks")) ||
                    (event == "uring" && detail.starts_with("it takes Linux 5.19") &&
                     status["kernel"].get<std::string>().starts_with("5.")))
            << source;
    }
}

void expect_counts_of_fio(const Daemon& daemon) {
    LoopDisk disk;
    disk.set("nomerges", "2");
    Witness witness(disk);
    const std::string load = "--ioengine=libaio --iodepth=8 --number_ios=1000";
    const double reads = fio_result(sh(disk.fio(load)))["read"]["total_ios"];
    const double unseen = witness.unseen_reads();  // which cannot tell writes from reads
    const Json writes = fio_result(sh(disk.fio(load + " --rw=randwrite")))["write"]["total_ios"];
    const Json report = daemon.report("-e block --sort op" + disk.where());
    EXPECT_TRUE(report["exact"]);
    EXPECT_EQ(row(report, {{"op", "read"}})["count"], reads - unseen);
    if (in_guest()) EXPECT_EQ(row(report, {{"op", "write"}})["count"], writes);
    EXPECT_GT(
        share_under(daemon.report("-e block --sort symbol" + disk.where()), "blk_mq_submit_bio"),
        0.9);
}

void expect_a_hang_to_be_found(const Daemon& daemon) {
    const LoopDisk disk;
    const Filesystem filesystem(disk);
    const Cgroup cgroup;
    sh("fsfreeze -f " + filesystem.path());
    const Job writer(fmt::format("sh -c '{}exec mkdir {}'", cgroup.enter(), filesystem / "new"));
    const Undo thaw("fsfreeze -u " + filesystem.path());
    await("three seconds of it", [&] {
        const Json blocked = daemon.json("threads" + cgroup.where())["blocked"];
        return !blocked.empty() && blocked[0]["age"] > 3e9;
    });
    const Json finding = daemon.json("explain --since 2s" + cgroup.where())["findings"].at(0);
    EXPECT_EQ(finding["cause"], "fs-frozen");
    EXPECT_EQ(finding["ongoing"], true);
    EXPECT_EQ(finding["sufferers"].at(0)["comm"], "mkdir");
    EXPECT_NEAR(finding["cost"].get<double>(), 1e9, 0.1e9);
}

/// Without frame pointers and, on arm64, with signed return addresses.
void expect_stacks_up_to_main(const Daemon& daemon) {
    for (const char* symbol : {"crc32_z", "detours::work_in_child"}) {
        const auto samples = [&] {
            return daemon.report(
                fmt::format("-e cpu --sort symbol --where comm=detours --where symbol={}", symbol));
        };
        await("enough samples", [&] {
            if (samples()["samples"] >= 30) return true;
            sh("detours 1");
            return false;
        });
        EXPECT_GT(share_under(samples(), "main"), 0.95) << symbol;
    }
}

class Platform : public testing::TestWithParam<const char*> {};

TEST_P(Platform, CountsAsFioDoesFindsAHangAndUnwindsToMain) {
    Daemon daemon(std::string("--interval 500ms ") + GetParam());
    expect_no_source_missing(daemon);
    expect_counts_of_fio(daemon);
    expect_a_hang_to_be_found(daemon);
    expect_stacks_up_to_main(daemon);
}

INSTANTIATE_TEST_SUITE_P(, Platform, testing::Values("", "--basic-bpf"),
                         [](const auto& flags) { return flags.index ? "basic" : "best"; });

}  // namespace
}  // namespace iolens::test
