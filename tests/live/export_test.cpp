#include <gmock/gmock.h>

#include "lib/base/text.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/stages.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(HostExport, PprofReadsItWithTheSameTotals) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    sh(disk.fio("--number_ios=300"));
    sh(daemon.cli("export -e block --format pprof -o " + directory / "block.pb.gz" + disk.where()));
    const Json ours = daemon.report("-e block --sort symbol" + disk.where());
    const auto top = [&](const std::string& flags) {
        return sh("go tool pprof -symbolize=none -top -nodefraction=0 " + flags + " " +
                  directory / "block.pb.gz");
    };
    EXPECT_THAT(top("-sample_index=samples"), HasSubstr("of 300 total"));
    EXPECT_THAT(top("-unit=ns"),
                HasSubstr(fmt::format("of {}ns total", ours["total"].get<uint64_t>())));
    EXPECT_THAT(top("-unit=ns"),
                testing::ContainsRegex(fmt::format(
                    " {}ns +[0-9.]+% +blkdev_read_iter",
                    row(ours, {{"symbol", "blkdev_read_iter"}})["children"].get<uint64_t>())));
}

TEST(HostExport, DiffComparesTimesPerIo) {
    const LoopDisk disk;
    const Daemon daemon("--events block --interval 200ms");
    const auto after_reads = [&](int reads) {
        sh(disk.fio(fmt::format("--number_ios={}", reads)));
        const Json reached = daemon.report("-e block --sort device")["end"];
        Json durable;
        await("its interval", [&] {
            return (durable = daemon.json("status")["durable_until"]).is_string() &&
                   durable > reached;
        });
        return durable.get<std::string>();
    };
    const std::string between = after_reads(100);
    after_reads(300);
    const Json diff =
        daemon.json(fmt::format("diff -e block -s op -c per-io --baseline-until {0} --since {0}{1}",
                                between, disk.where()));
    EXPECT_EQ(diff["baseline"]["ios"], 100);
    EXPECT_EQ(diff["compared"]["ios"], 300);
    EXPECT_DOUBLE_EQ(row(diff)["per_io"].get<double>(), row(diff)["self"].get<double>() / 300);
}

TEST(HostExport, ADefaultDiffLeadsWithWhatChangedOnEachDevice) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    for (const int reads : {10, 260})
        sh(daemon.cli(fmt::format("record -a -e block -o {}/{}{} -- {}", directory.path(), reads,
                                  disk.where(), disk.fio(fmt::format("--number_ios={}", reads)))));
    const std::string diff = "iolens diff -e block " + directory / "10 " + directory / "260";
    const Json sides = Json::parse(sh(diff + " --format json"));
    const std::string rates = format_rate(10 / sides["baseline"]["seconds"].get<double>()) + " → " +
                              format_rate(260 / sides["compared"]["seconds"].get<double>());
    EXPECT_THAT(sh(diff + " | sed -n 3p"),
                testing::ContainsRegex(disk.name() + " +read .*" + rates));
}

}  // namespace
}  // namespace iolens::test
