// Either program, or both, in a PID namespace.
#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

const std::string kInside = "unshare --pid --fork --kill-child --mount-proc ";

TEST(PidNamespace, RecordFindsItsCommandAndNoOther) {
    const LoopDisk disk;
    const TempDir directory;
    const Daemon daemon("--events block");
    const Job neighbour(kInside + disk.fio("--rate_iops=50 --time_based --runtime=300"));
    for (const std::string& host : {std::string(), " --host " + daemon.address()}) {
        const Outcome recorded = attempt(fmt::format(
            "{}iolens record{} -o {} -e block -- dd if={} of=/dev/null iflag=direct bs=4k count=40",
            kInside, host, directory / "file", disk.path()));
        ASSERT_EQ(recorded.code, 0) << recorded.err;
        EXPECT_EQ(recorded.err.find("no user stacks") != std::string::npos, host.empty());
        const Json reads = row(Json::parse(
            sh("iolens report --format json -s comm -i " + directory / "file" + disk.where())));
        EXPECT_EQ(reads["comm"], "dd");
        EXPECT_EQ(reads["count"], 40);
    }
}

TEST(HostPidNamespace, ADaemonInOneSaysThatItHasNoUserStacks) {
    Daemon daemon("--events cpu", kInside);
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("there are no user stacks"));
    EXPECT_THAT(daemon.job().err(), HasSubstr("PID namespace"));
    daemon.job().process().signal(SIGKILL);  // unshare ignores SIGTERM
}

}  // namespace
}  // namespace iolens::test
