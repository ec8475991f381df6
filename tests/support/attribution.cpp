#include "tests/support/attribution.h"

#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/witness.h"

namespace iolens::test {

void expect_70_30_attribution(const Disk& disk, int requests, const std::string& fio_options,
                              bool thinned) {
    const Daemon daemon("--events block --interval 1s");
    const TempDir links;
    const auto submitter = [&](const std::string& name, int percent) {
        sh("ln -s \"$(command -v fio)\" " + links / name);
        const std::string options =
            fmt::format("--io_size={}k {}", 4 * (requests / 100 * percent), fio_options);
        return links / name + disk.fio(options).substr(3);
    };
    Job major(submitter("major", 70));
    Job minor(submitter("minor", 30));
    const auto waited = [](Job& job) {
        const Json read = fio_result(job.wait().out)["read"];
        return read["total_ios"].get<double>() * read["lat_ns"]["mean"].get<double>();
    };
    const double major_wait = waited(major);
    const double minor_wait = waited(minor);

    const Json report = daemon.report("-e block --sort comm,pid" + disk.where());
    const Json first =
        row(report, {{"comm", "major"}, {"pid", std::to_string(major.process().pid())}});
    const auto count = report["count"].get<double>();
    EXPECT_FALSE(report["exact"]);
    EXPECT_NEAR(first["count"].get<double>() / count, 0.70, 0.05);
    EXPECT_NEAR(sum(report, "count", {{"comm", "minor"}}) / count, 0.30, 0.05);
    EXPECT_NEAR(count, requests, 0.12 * requests);
    if (thinned) {
        EXPECT_LT(report["samples"], requests / 2);
    } else {
        EXPECT_EQ(report["samples"], requests);
        EXPECT_NEAR(first["self"].get<double>() / report["total"].get<double>(),
                    major_wait / (major_wait + minor_wait), 0.05);
    }
}

void expect_stacks_beside_a_saturated_disk(const Disk& slow, const Disk& busy) {
    const Daemon daemon("--events block");
    Witness witness(slow);
    {
        const Job flood(busy.fio("--ioengine=libaio --iodepth=32 --time_based --runtime=120"));
        await("the flood to be thinned", [&] {
            const Json report = daemon.report("-e block --sort comm" + busy.where());
            return report["count"] > report["samples"];
        });
        sh(slow.fio("--rate_iops=100 --number_ios=200"));
    }
    const Json report = daemon.report("-e block --sort symbol" + slow.where());
    // A request that the kernel hid from us, by recursion, is a counted loss.
    EXPECT_GE(report["samples"].get<int>() + report["losses"].value("recursion", 0),
              200 - witness.unseen_reads());
    EXPECT_GE(report["samples"], 190);
    EXPECT_EQ(report["count"], report["samples"]);
    EXPECT_GT(share_under(report, "blkdev_read_iter"), 0.99);
}

}  // namespace iolens::test
