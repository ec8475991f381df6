// An hour of one-second intervals, with I/O, short-lived processes and queries. Nothing may
// keep growing. An argument gives other minutes.
#include "bench/judge.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

bool run(int minutes) {
    const LoopDisk disk;
    const double other_maps = all_map_bytes();
    Daemon daemon("--interval 1s");
    const pid_t pid = daemon.job().process().pid();
    const Job load(disk.fio("--ioengine=io_uring --rate_iops=1000 --time_based --runtime=1d"));
    const auto own_maps = [&] { return (all_map_bytes() - other_maps) / 1e6; };
    const std::vector<std::pair<std::string, std::function<double()>>> gauges = {
        {"resident MB", [&] { return resident_bytes(pid) / 1e6; }},
        {"MB of maps", own_maps},
        {"descriptors", [&] { return descriptors(pid); }}};

    std::vector<std::vector<double>> readings(gauges.size());
    for (int minute = 1; minute <= minutes; ++minute) {
        for (const Duration end = monotonic_time() + absl::Minutes(1); monotonic_time() < end;) {
            sh("for i in $(seq 50); do maze 10 " + disk.path() + "; done");
            for (const char* query :
                 {"report -e block --since 1m", "locks --since 1m", "explain --since 10s"})
                sh(daemon.cli(query));
            Watcher(daemon.cli("watch")).process().signal(SIGKILL);
            absl::SleepFor(absl::Seconds(5));
        }
        fmt::print("minute {:>2}", minute);
        for (size_t i = 0; i < gauges.size(); ++i)
            fmt::print("{:>8.1f} {}", readings[i].emplace_back(gauges[i].second()),
                       gauges[i].first);
        fmt::print("\n");
        std::fflush(stdout);
    }

    // Caches fill in the first third.
    const auto median_of_third = [](const std::vector<double>& all, size_t third) {
        const std::span part = std::span(all).subspan(third * all.size() / 3, all.size() / 3);
        return median({part.begin(), part.end()});
    };
    bool met = true;
    for (size_t i = 0; i < gauges.size(); ++i)
        met &= judge(gauges[i].first + ", last third over second",
                     median_of_third(readings[i], 2) / median_of_third(readings[i], 1), 1.05, "");
    met &= judge("resident memory and maps at the end",
                 median_of_third(readings[0], 2) + median_of_third(readings[1], 2), 120, "MB");
    double overflows = 0;
    const Json status = daemon.json("status");
    for (const Json& source : status["sources"])
        for (const auto& loss : source["losses"].items())
            if (loss.key().ends_with("_full") || loss.key() == "untracked")
                overflows += loss.value().get<double>();
    return judge("events that found a table full", overflows, 0, "") && met;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return exit_code_of([&] { return run(argc > 1 ? std::stoi(argv[1]) : 60); });
}
