#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(Tracepoint, WritebackFromFadviseAgreesWithPerf) {
    const LoopDisk disk;
    const Filesystem filesystem(disk);  // in a mount namespace of our own, as tracefs will be
    mount_tracefs();
    const TempDir directory;
    sh("ln -s \"$(command -v fio)\" " + directory / "writer");
    const Daemon daemon("--events block:block_getrq --stack-rate 5000");
    sh(fmt::format(
        "perf record -q -N -B -g -m 4M -e block:block_getrq -o {} {} --name=a --filename={} "
        "--rw=write --bs=4k "
        "--size=2m --invalidate=1 --thread --loops={}",
        directory / "perf.data", directory / "writer", filesystem / "a", in_guest() ? 40 : 1000));

    const std::string perf_script = "perf script -F ip,sym -i " + directory / "perf.data";
    std::istringstream lines(sh(perf_script));
    std::map<std::string, double> samples_under;
    std::set<std::string> stack;
    double samples = 0;
    for (std::string line; std::getline(lines, line);) {
        if (!line.empty()) stack.insert(line.substr(line.rfind(' ') + 1));
        if (!line.empty() || stack.empty()) continue;
        for (const std::string& function : std::exchange(stack, {})) ++samples_under[function];
        ++samples;
    }

    const Json ours = daemon.report("-e block:block_getrq --where comm=writer --sort symbol");
    ASSERT_GT(samples, 30);
    EXPECT_NEAR(ours["count"].get<double>(), samples, 0.05 * samples);
    EXPECT_GT(share_under(ours, "ext4_writepages"), 0.8);
    for (const char* function :
         {"ext4_writepages", "generic_fadvise", "ext4_io_submit", "blk_mq_submit_bio"})
        EXPECT_NEAR(share_under(ours, function), samples_under[function] / samples, 0.05)
            << function;
    fmt::print(
        "requests: perf {}, iolens {}; under ext4_writepages: perf {:.1f}%, iolens {:.1f}%\n",
        samples, ours["count"].dump(), 100 * samples_under["ext4_writepages"] / samples,
        100 * share_under(ours, "ext4_writepages"));
}

TEST(HostCounters, SeveralSoftwareEventsRunAtOnce) {
    const TempDir directory;
    const std::string file = directory / "file";
    sh(fmt::format(
        "iolens record -F 499 -e cpu-clock -e page-faults -o {} -- sh -c 'env time -f \"%U %S\" -o "
        "{} "
        "burn 1; for i in $(seq 20); do dd if=/dev/zero of=/dev/null bs=20M count=1; done'",
        file, directory / "time"));
    const double burnt = 1e9 * std::stod(sh("awk '{print $1 + $2}' " + directory / "time"));
    const auto report = [&](const std::string& event) {
        return Json::parse(
            sh("iolens report --sort comm --format json -i " + file + " -e " + event));
    };
    EXPECT_EQ(report("cpu-clock")["unit"], "ns");
    EXPECT_NEAR(row(report("cpu-clock"), {{"comm", "burn"}})["self"].get<double>(), burnt,
                0.25 * burnt);
    EXPECT_EQ(report("page-faults")["unit"], "events");
    EXPECT_EQ(report("page-faults")["rows"].at(0)["comm"], "dd");
}

TEST(HostProbes, DetachWhenTheirClientIsKilled) {
    const TempDir directory;
    const Daemon daemon("--events cpu");
    const auto attached = [&] {
        return daemon.json("status").dump().find("block_getrq") != std::string::npos;
    };
    Job record(daemon.cli("record -e block:block_getrq -o " + directory / "file"));
    await("the probe to attach", attached);
    record.process().signal(SIGKILL);
    await("the probe to detach", [&] { return !attached(); });
}

TEST(HostProbes, BadNamesGetNearMatchesOrTheReasonAndDisturbNothing) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    const auto refusal = [&](const std::string& event) {
        const Outcome outcome =
            attempt(daemon.cli("record --duration 1 -o " + directory / "file" + " -e " + event));
        EXPECT_NE(outcome.code, 0) << event;
        return outcome.err;
    };
    sh(disk.fio("--number_ios=10"));
    EXPECT_THAT(refusal("block:block_getqr"), HasSubstr("did you mean block_getrq"));
    EXPECT_THAT(refusal("ofcpu"), HasSubstr("did you mean offcpu"));
    EXPECT_THAT(refusal("func:blk_mq_submit_boi"), HasSubstr("did you mean blk_mq_submit_bio"));
    EXPECT_THAT(refusal("func:__io_submit_one"), HasSubstr("inlined"));
    EXPECT_THAT(refusal("func:_raw_spin_lock"), HasSubstr("unsafe"));
    EXPECT_THAT(refusal("raw_syscalls:sys_enter"), HasSubstr("every system call"));
    EXPECT_THAT(refusal("unc_m_cas_count.rd"), HasSubstr("this one does not"));
    sh(disk.fio("--number_ios=10"));
    EXPECT_EQ(daemon.report("-e block --sort device" + disk.where())["count"], 20);
}

}  // namespace
}  // namespace iolens::test
