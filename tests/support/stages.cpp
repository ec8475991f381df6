#include "tests/support/stages.h"

#include <gmock/gmock.h>

namespace iolens::test {

Cgroup::Cgroup()
    : version1_(std::filesystem::exists("/sys/fs/cgroup/blkio")),
      name_(fmt::format("/iolens-test-{}", getpid())),
      directories_{sh("findmnt -nft cgroup2 -o TARGET | tr -d '\\n'") + name_} {
    if (version1_)
        directories_.push_back("/sys/fs/cgroup/blkio" + name_);
    else
        sh("echo +io +memory >/sys/fs/cgroup/cgroup.subtree_control");
    sh(fmt::format("mkdir {}", fmt::join(directories_, " ")));
}

Cgroup::~Cgroup() {
    attempt(fmt::format("rmdir {}", fmt::join(directories_, " ")));
}

void Cgroup::limit(const std::string& controller, const std::string& version1,
                   const std::string& version2) {
    if (version1_)
        sh("mkdir " +
           *directories_.insert(directories_.begin(), "/sys/fs/cgroup/" + controller + name_));
    else
        sh("echo +" + controller + " >/sys/fs/cgroup/cgroup.subtree_control");
    sh("cd " + directories_.front() + "; " + (version1_ ? version1 : version2));
}

std::string Cgroup::enter() const {
    return fmt::format("for group in {}; do echo $$ >$group/cgroup.procs; done; ",
                       fmt::join(directories_, " "));
}

void Cgroup::limit_reads(const Disk& disk, int iops) const {
    sh(fmt::format("echo $(cat /sys/block/{}/dev) {}{} >{}/{}", disk.name(),
                   version1_ ? "" : "riops=", iops, directories_.back(),
                   version1_ ? "blkio.throttle.read_iops_device" : "io.max"));
}

void expect_reads(const Daemon& daemon, const Disk& disk, double reads) {
    const Json report = daemon.report("-e block --sort op" + disk.where());
    const double skipped = report["exact"] ? 0 : report["losses"].value("recursion", 0.0);
    EXPECT_NEAR(report["count"].get<double>(), reads, skipped) << report["losses"];
}

double stage_time(const Daemon& daemon, const Disk& disk, const std::string& stage) {
    return sum(daemon.report("-e block.stage --sort stage" + disk.where()), "self",
               {{"stage", stage}});
}

void expect_hang_is_listed(const Daemon& daemon, const Disk& disk, const std::string& hang,
                           const std::string& release) {
    const auto stuck = [&] { return daemon.json("latency" + disk.where())["stuck"]; };
    sh(hang);
    Job writer(disk.fio("--rw=write --number_ios=1"));
    {
        const Undo undo(release);
        await("a request to be listed", [&] { return !stuck().empty(); });
        const Json listed = stuck().at(0);
        EXPECT_TRUE(listed["in_flight"]) << listed;
        EXPECT_EQ(listed["op"], "write");
        EXPECT_EQ(listed["pid"], std::to_string(writer.process().pid()));
        await("it to be ten seconds old", [&] { return stuck().at(0)["age"] > 10e9; });
    }
    const double truth = fio_result(writer.wait().out)["write"]["lat_ns"]["max"];
    const Json write = row(daemon.report("-e block --sort op" + disk.where()), {{"op", "write"}});
    EXPECT_GT(truth, 10e9);
    EXPECT_NEAR(write["max"].get<double>(), truth, 0.02 * truth);
    EXPECT_NEAR(write["p50"].get<double>(), truth, 0.07 * truth);
    ASSERT_EQ(stuck().size(), 1U);
    EXPECT_FALSE(stuck().at(0)["in_flight"]);
    fmt::print("{} hung for {:.3f} s; fio says {:.3f} s\n", disk.name(),
               write["max"].get<double>() / 1e9, truth / 1e9);
}

}  // namespace iolens::test
