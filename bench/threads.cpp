// What the thread ledger costs: for each context switch, and for threads that do nothing.
#include <latch>
#include <thread>

#include <bpf/bpf.h>

#include "bench/judge.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

constexpr int kRounds = 5;

/// Two processes on one CPU pass a byte through pipes.
double ns_per_switch(pid_t tool) {
    constexpr int kTrips = 300'000;
    const std::string load = fmt::format("taskset -c 0 perf bench sched pipe -l {}", kTrips);
    sh(load);  // for the budgets to settle
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    const auto switches = [] { return std::stod(sh("awk '/^ctxt/ { print $2 }' /proc/stat")); };
    const double time = bpf_run_ns(tool), count = switches();
    sh(load);
    return (bpf_run_ns(tool) - time) / (switches() - count);
}

bool switching() {
    std::vector<double> ratios;
    for (int round = 0; round < kRounds; ++round) {
        const double theirs = ns_per_switch(start_tracer("runqlat")->process().pid());
        const double ours = ns_per_switch(Daemon("").job().process().pid());
        fmt::print("A switch takes {:.0f} ns under iolensd, and {:.0f} ns under runqlat\n", ours,
                   theirs);
        ratios.push_back(ours / theirs);
    }
    return judge("a context switch, in times runqlat's BPF time", median(ratios), 0.6, "");
}

/// The pass over the threads runs in the daemon, so its CPU time has that too.
double cpu_percent(Daemon& daemon) {
    await_intervals(daemon, 2);  // for new threads to count as dormant
    const pid_t pid = daemon.job().process().pid();
    const double before = cpu_ns(pid);
    absl::SleepFor(absl::Seconds(20));
    return 100 * (cpu_ns(pid) - before) / 20e9;
}

bool idling() {
    Daemon daemon("");
    const double without = cpu_percent(daemon);
    std::latch end(1);
    std::vector<std::jthread> threads(10'000);
    for (std::jthread& thread : threads) thread = std::jthread([&] { end.wait(); });
    const double with = cpu_percent(daemon);
    end.count_down();
    fmt::print("The daemon takes {:.2f}% of a core, and {:.2f}% with the threads\n", without, with);
    return judge("what 10,000 idle threads add, of a core", with - without, 0.5, "%");
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return run_parts(argc, argv, {{"switches", switching}, {"idle", idling}});
}
