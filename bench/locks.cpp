// Whether watching a contended spinlock makes it worse: the shared AIO context's throughput with
// `lock` on, against its throughput with nothing attached, in short alternating runs.
#include "bench/judge.h"
#include "tests/support/contention.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

constexpr int kRounds = 15;
constexpr double kTarget = 0.9;

bool run() {
    const Contention scene;
    const TempDir directory;
    sh("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing");
    const auto throughput = [&](const std::string& wrapper = "") {
        return std::stod(sh(wrapper + scene.aio_load("shared", 1)));
    };
    std::vector<double> ours, perfs;
    for (int round = 0; round < kRounds; ++round) {
        const double before = throughput();
        std::optional<Daemon> daemon("--events lock");
        const double traced = throughput();
        daemon.reset();
        const double untraced = (before + throughput()) / 2;
        ours.push_back(traced / untraced);
        if (round % 3 == 0)
            perfs.push_back(
                throughput(
                    "perf record -q -N -B -g -e lock:contention_begin -e lock:contention_end -o " +
                    directory / "data ") /
                untraced);
    }
    const auto print = [](const char* tool, std::vector<double> ratios) {
        std::ranges::sort(ratios);
        fmt::print("{:<24} median {:.2f} of untraced, from {:.2f} to {:.2f}\n", tool,
                   ratios[ratios.size() / 2], ratios.front(), ratios.back());
        return ratios[ratios.size() / 2];
    };
    print("perf record -g", perfs);
    const bool met = print("iolensd --events lock", ours) >= kTarget;
    if (!met) fmt::print("MISSED: it must keep {}\n", kTarget);
    return met;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    return iolens::test::run_parts(argc, argv, {{"aio", iolens::test::run}});
}
