// The daemon under strain that changes nothing on the system.
#include <gmock/gmock.h>

#include "lib/base/time.h"
#include "tests/support/disks.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

TEST(HostGovernor, ATightBudgetThinsStacksToItsFloorAndCountsStayExact) {
    LoopDisk disk;
    const Daemon daemon("--events block --interval 1s --stack-budget 0.001%");
    const Watcher watcher(daemon.cli("watch -e block --sort comm" + disk.where()));
    Job load(disk.fio("--rate_iops=5000 --time_based --runtime=120"));
    await("thinning", [&] { return watcher.updates().size() >= 9; });
    EXPECT_EQ(daemon.json("status")["stack_limit"], 100);
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("thinned to 100 a second"));
    EXPECT_THAT(sh(daemon.cli("report -e block")), HasSubstr("thinned by --stack-budget"));
    load.process().signal(SIGTERM);
    load.wait();

    double samples = 0;
    for (const Json& update : watcher.updates() | std::views::drop(5) | std::views::take(4))
        samples += update["samples"].get<double>();
    EXPECT_NEAR(samples / 4, 100, 35);
    const double reads = disk.stats().reads;
    EXPECT_EQ(daemon.report("-e block --sort op" + disk.where())["count"], reads);
    EXPECT_NEAR(daemon.report("-e block --sort comm" + disk.where())["count"].get<double>(), reads,
                0.2 * reads);
}

TEST(HostPressure, AForkStormAndTenThousandThreadsLeaveTotalsExactInTwoDaemonsAtOnce) {
    const LoopDisk disk;
    const Daemon first(""), second("");
    sh(fmt::format(
        "seq 1000 | xargs -P 8 -I _ dd if={} of=/dev/null iflag=direct bs=4k count=1 status=none",
        disk.path()));
    sh("crowd 10000 " + disk.path());
    for (const Daemon* daemon : {&first, &second}) {
        const Json reads = daemon->report("-e block --sort op" + disk.where());
        EXPECT_TRUE(reads["exact"]) << reads["losses"];
        EXPECT_EQ(reads["count"], 11'000);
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

}  // namespace
}  // namespace iolens::test
