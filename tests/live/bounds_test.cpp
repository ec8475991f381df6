// Clients and files that would take more than their share.
#include <arpa/inet.h>
#include <poll.h>

#include <fstream>

#include <gmock/gmock.h>

#include "lib/base/file.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

UniqueFd connect_to_metrics() {
    UniqueFd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(7401), {htonl(INADDR_LOOPBACK)}};
    if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        throw std::runtime_error("cannot connect");
    return client;
}

bool is_open(const UniqueFd& client) {
    pollfd closed{client.get(), POLLRDHUP};
    return poll(&closed, 1, 0) == 0;
}

TEST(HostBounds, SlowAndIdleConnectionsAreEndedAndDoNotKeepMetricsFromAnyone) {
    enter_private_network();
    Daemon daemon("--events cpu --http 127.0.0.1:7401");
    const double before = descriptors(daemon.job().process().pid());
    std::vector<UniqueFd> clients(200);
    std::ranges::generate(clients, connect_to_metrics);
    const std::jthread trickle([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(500)))
            for (size_t i = 0; i < clients.size(); i += 2)
                send(clients[i].get(), "G", 1, MSG_NOSIGNAL);
    });

    EXPECT_THAT(sh("curl -sf --max-time 60 --noproxy '*' 127.0.0.1:7401/metrics"),
                HasSubstr("iolens_event_on"));
    EXPECT_LE(descriptors(daemon.job().process().pid()), before + 70);
    await("them all to be ended", [&] { return std::ranges::none_of(clients, is_open); });
}

TEST(HostBounds, WatchersTogetherHoldNoMoreThanTheLimitAndOthersAreStillServed) {
    const LoopDisk disk;
    const TempDir stubs;
    Daemon daemon("--events block --stack-rate 5000");
    sh(
        fmt::format("cd {0}/proto; protoc --python_out={1} --grpc_out={1} "
                    "--plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin iolens/v1/*.proto",
                    SOURCE_DIR, stubs.path()));
    const Job watchers(
        fmt::format("env PYTHONPATH={} /usr/bin/python3 {}/tests/workloads/watchers.py {} 250",
                    stubs.path(), SOURCE_DIR, daemon.address()));
    await("the watchers", [&] { return watchers.out().starts_with("watching"); });

    const pid_t pid = daemon.job().process().pid();
    constexpr double kBound = 800e6;
    await("most to be refused", [&] {
        sh("maze 131072 " + disk.path());
        return resident_bytes(pid) > kBound || std::ranges::count(watchers.out(), '\n') > 200;
    });
    EXPECT_LT(resident_bytes(pid), kBound);
    EXPECT_THAT(watchers.out(),
                HasSubstr("RESOURCE_EXHAUSTED the daemon's clients hold its limit"));
    EXPECT_GT(daemon.report("-e block --sort comm" + disk.where())["count"], 1000);
}

TEST(HostBounds, TheDaemonTakesAllTheDescriptorsThatItMay) {
    Daemon daemon("--events cpu", "prlimit --nofile=256:4096");
    EXPECT_THAT(must(read_file(fmt::format("/proc/{}/limits", daemon.job().process().pid()))),
                testing::ContainsRegex("open files +4096 +4096"));
}

/// The nth of `stacks` folded stacks has n times `step` frames. Those of one are `shared` with the
/// next.
void write_stacks(const std::string& path, int stacks, int step, bool shared) {
    std::ofstream file(path);
    for (int n = 1; n <= stacks; ++n) {
        for (int frame = 0; frame < n * step; ++frame)
            file << 'f' << (shared ? 0 : n) << '_' << frame << ';';
        file << "x 1\n";
    }
}

TEST(HostBounds, DeepStacksAreReportedInLittleMemory) {
    const TempDir directory;
    const auto peak_megabytes = [&](const std::string& flags) {
        return std::stoi(sh(fmt::format(
                   "ulimit -v 1500000; /usr/bin/time -f %M iolens report -i {} {} 2>&1 >/dev/null",
                   directory / "stacks", flags))) /
               1000;
    };
    write_stacks(directory / "stacks", 200, 20, true);
    EXPECT_LT(peak_megabytes(""), 250);
    write_stacks(directory / "stacks", 1, 4095, true);
    EXPECT_LT(peak_megabytes(""), 150);
    write_stacks(directory / "stacks", 100, 40, false);
    for (const char* flags : {"", "--format json", "--format csv"})
        EXPECT_LT(peak_megabytes(flags), 400) << flags;
}

TEST(HostBounds, InputPastTheLimitIsRefusedBeforeItFillsMemory) {
    const TempDir directory;
    sh(fmt::format(
        "cd {}; head -c 10M /dev/zero | gzip >part; for i in $(seq 70); do cat part; done >big.gz",
        directory.path()));
    const Outcome packed = attempt("ulimit -v 1500000; iolens report -i " + directory / "big.gz");
    EXPECT_EQ(packed.code, 1);
    EXPECT_THAT(packed.err, HasSubstr("unpacks to more than the limit of 512 MiB"));
    const Outcome piped = attempt("ulimit -v 1500000; yes 'a;b 1' | iolens report -i -");
    EXPECT_EQ(piped.code, 1);
    EXPECT_THAT(piped.err, HasSubstr("larger than the limit of 512 MiB"));
}

}  // namespace
}  // namespace iolens::test
