#include <sys/resource.h>

#include <cmath>
#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

TEST(Cpu, NamesAndWeighsWhatAProgramDoes) {
    // An emulated CPU is often kept waiting for some milliseconds, and then misses a sample.
    const auto [frequency, length] = in_guest() ? std::pair(49, 16) : std::pair(199, 4);
    const Daemon daemon(fmt::format("--events cpu --frequency {}", frequency));
    const double seconds = std::stod(sh(fmt::format(
        "bash -c 'TIMEFORMAT=%U+%S; time burn {}' 2>&1 | tr + ' ' | awk '{{print $1 + $2}}'",
        length)));

    const Json report = daemon.report("-e cpu --where comm=burn --sort symbol");
    if (report["unit"] == "ns")
        EXPECT_NEAR(report["total"].get<double>() / 1e9, seconds, 0.15 * seconds);
    const double heavy = share_under(report, "burn::heavy");
    const double both = heavy + share_under(report, "burn::light");
    const double kernel = share_under(report, "ksys_read");
    fmt::print("  of {} samples, heavy has {:.3f}, light {:.3f} and the kernel {:.3f}\n",
               report["samples"].get<int>(), heavy, both - heavy, kernel);
    EXPECT_GT(both, 1.0 / 3);
    EXPECT_NEAR(heavy / both, 5.0 / 8, 0.1);
    EXPECT_GT(share_under(report, "main"), 0.9 * heavy);
    // Its third part, whose share depends on the processor, is in the kernel.
    EXPECT_GT(kernel, 0.8 * (1 - both));
}

TEST(HostCpu, AgreesWithPerf) {
    const TempDir directory;
    const Daemon daemon("--events cpu --frequency 997");
    sh("perf record -q -N -F 991 -o " + directory / "perf.data" + " burn 4");
    const Json ours = daemon.report("-e cpu --no-children --where comm=burn --sort symbol");

    std::istringstream theirs(sh("perf report -i " + directory / "perf.data" +
                                 " --stdio -q --no-children --sort symbol"));
    const auto samples = ours["samples"].get<double>();
    ASSERT_GT(samples, 1000);
    for (size_t rank = 0; rank < 3; ++rank) {
        double percent = 0;
        std::string sign, space, symbol;
        ASSERT_TRUE(theirs >> percent >> sign >> space >> symbol);
        theirs.ignore(4096, '\n');
        const double share = percent / 100;
        const double sigma = std::sqrt(2 * share * (1 - share) / samples);
        EXPECT_EQ(ours["rows"][rank]["symbol"], symbol);
        EXPECT_NEAR(share_under(ours, symbol), share, 4 * sigma) << symbol;
        fmt::print("{}: perf {:.2f}%, iolens {:.2f}%\n", symbol, percent,
                   100 * share_under(ours, symbol));
    }
}

}  // namespace
}  // namespace iolens::test
