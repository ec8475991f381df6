// What each tool costs on each load, side by side. Arguments choose loads and tools by name.
//
// A load's throughput varies too much to show a small cost, so BPF time is read from the kernel's
// accounting. Tools take turns: attached together, the first would pay the second's cache misses.
#include <cmath>
#include <numeric>

#include <bpf/bpf.h>

#include "bench/judge.h"
#include "lib/profile/profile.h"
#include "tests/support/contention.h"
#include "tests/support/daemon.h"
#include "tests/support/usage.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

constexpr int kPairs = 6;
constexpr double kStudentsT = 2.571;  // for 95%, with that many
constexpr int kSecondsToSettle = 4;
constexpr int kSteadySeconds = 10;  // one interval

struct Work {
    double rate = 0;  // operations a second
    double p99 = 0;
};
using Load = std::function<Work(int seconds)>;

/// A running tool, which ends with this.
struct Attached {
    std::shared_ptr<void> owner;
    pid_t pid;
};
using Tool = std::function<Attached()>;

Tool iolensd(const std::string& flags) {
    return [flags] {
        const auto daemon = std::make_shared<Daemon>(flags);
        return Attached{daemon, daemon->job().process().pid()};
    };
}

Tool peer(const std::string& command) {
    return [command] {
        const std::shared_ptr<Job> job = start_tracer(command);
        return Attached{job, job->process().pid()};
    };
}

struct Cost {
    double bpf_ns = 0;  // for each operation, or each second without any
    double cpu_percent = 0;
    double megabytes = 0;
};

Cost steady_cost(const Load& load, const Tool& tool) {
    absl::SleepFor(absl::Seconds(1));  // the last tool's maps are freed in the background
    const double other_maps = all_map_bytes();
    const Attached attached = tool();
    const pid_t pid = attached.pid;
    load(kSecondsToSettle);
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    if (!accounting) throw std::runtime_error("BPF_ENABLE_STATS needs root");
    const double bpf_before = bpf_run_ns(pid), cpu_before = cpu_ns(pid);
    const Duration start = monotonic_time();
    const Work work = load(kSteadySeconds);
    const double elapsed = absl::ToDoubleNanoseconds(monotonic_time() - start);
    return {(bpf_run_ns(pid) - bpf_before) / kSteadySeconds / std::max(work.rate, 1.0),
            100 * (cpu_ns(pid) - cpu_before) / elapsed,
            (resident_bytes(pid) + all_map_bytes() - other_maps) / 1e6};
}

/// By logarithms: a plain mean of noisy ratios is above 1 even when nothing has changed.
std::string change_of(std::vector<double> ratios) {
    for (double& ratio : ratios) ratio = std::log(ratio);
    const double mean = std::reduce(ratios.begin(), ratios.end()) / kPairs;
    if (!std::isfinite(mean)) return "-";
    double squares = 0;
    for (const double ratio : ratios) squares += (ratio - mean) * (ratio - mean);
    const double margin = kStudentsT * std::sqrt(squares / (kPairs - 1) / kPairs);
    return fmt::format("{:+.0f}% ({:+.0f} to {:+.0f})", 100 * std::expm1(mean),
                       100 * std::expm1(mean - margin), 100 * std::expm1(mean + margin));
}

/// Of throughput and of p99, with their 95% confidence intervals.
std::pair<std::string, std::string> changes(const Load& load, const Tool& tool) {
    // A pause and an alternating order keep what went before a run from favouring either side.
    const auto measure = [&](bool with_tool) {
        const Attached attached = with_tool ? tool() : Attached{};
        absl::SleepFor(absl::Milliseconds(500));
        return load(1);
    };
    std::vector<double> rates, tails;
    for (int pair = 0; pair < kPairs; ++pair) {
        const bool on_first = pair % 2 == 1;
        const Work first = measure(on_first), second = measure(!on_first);
        const Work& on = on_first ? first : second;
        const Work& off = on_first ? second : first;
        rates.push_back(on.rate / off.rate);
        tails.push_back(on.p99 / off.p99);
    }
    return {change_of(rates), change_of(tails)};
}

Load fio(const std::string& command, const std::string& op) {
    return [=](int seconds) {
        const Json result =
            fio_result(sh(fmt::format("{} --time_based --runtime={}", command, seconds)))[op];
        return Work{result["iops"], result["clat_ns"]["percentile"]["99.000000"]};
    };
}

Work switch_storm(int seconds) {
    constexpr int kRounds = 20'000;
    double rounds = 0, elapsed = 0;
    for (; elapsed < seconds; rounds += kRounds)
        elapsed += std::stod(
            sh(fmt::format("taskset -c 0 perf bench --format=simple sched pipe -l {}", kRounds)));
    return {rounds / elapsed};
}

/// Those that the arguments name, or all if they name none.
template <typename T>
std::vector<std::pair<std::string, T>> chosen(const std::vector<std::pair<std::string, T>>& all,
                                              Names& arguments) {
    auto some = all;
    std::erase_if(some, [&](const auto& one) { return arguments.erase(one.first) == 0; });
    return some.empty() ? all : some;
}

bool meets_targets(const std::map<std::pair<std::string, std::string>, Cost>& costs) {
    bool met = true;
    const auto find = [&](const char* load, const char* tool) {
        return costs.contains({load, tool}) ? &costs.at({load, tool}) : nullptr;
    };
    for (const auto& [tool, target] : {std::pair("block", 0.5), std::pair("default", 1.0)})
        if (find("reference", tool) && find("reference", "biolatency"))
            met &= judge(fmt::format("{}, in times biolatency's BPF time", tool),
                         find("reference", tool)->bpf_ns / find("reference", "biolatency")->bpf_ns,
                         target, "");
    if (const Cost* busy = find("reference", "default")) {
        met &= judge("the daemon's CPU under load", busy->cpu_percent, 0.5, "%");
        met &= judge("its memory, with its maps", busy->megabytes, 100, "MB");
    }
    if (const Cost* idle = find("idle", "default"))
        met &= judge("its CPU when idle", idle->cpu_percent, 0.1, "%");
    return met;
}

bool run(Names arguments) {
    const Contention scene;
    const LoopDisk disk("1G");
    const std::string deep = "--thread=0 --iodepth=32 --numjobs=2 --ioengine=";
    const auto loads = chosen<Load>(
        {{"reference", fio(disk.fio(deep + "libaio"), "read")},
         {"io_uring", fio(disk.fio(deep + "io_uring"), "read")},
         {"fsync", fio("fio --output-format=json --name=job --rw=randwrite --bs=4k --size=64m "
                       "--fsync=8 --filename=" +
                           scene.filesystem / "one",
                       "write")},
         {"locks",
          [&](int seconds) { return Work{std::stod(sh(scene.aio_load("shared", seconds)))}; }},
         {"switches", switch_storm},
         {"idle",
          [](int seconds) {
              absl::SleepFor(absl::Seconds(seconds));
              return Work{};
          }}},
        arguments);
    std::vector<std::pair<std::string, Tool>> all = {
        {"biolatency", peer("biolatency -D")},
        {"bpftrace", peer("bpftrace " SOURCE_DIR "/bench/latency_by_stack.bt")},
        {"perf", peer("perf record -a -q -N -B -g -e block:block_getrq -o /dev/null -- sh -c 'echo "
                      "attached; exec sleep 600'")},
        {"default", iolensd("")}};
    for (const char* event : {"cpu", "block", "block.stage", "uring", "offcpu", "futex", "lock"})
        all.emplace_back(event, iolensd(std::string("--events ") + event));
    const auto tools = chosen(all, arguments);
    if (!arguments.empty())
        throw std::runtime_error("there is no load or tool called " + *arguments.begin());

    sh(disk.fio("--rw=write --bs=1m"));
    std::map<std::pair<std::string, std::string>, Cost> costs;
    fmt::print("{:<10} {:<12} {:>10} {:>6} {:>5} {:>20} {:>22}\n", "Load", "Tool", "BPF ns/op",
               "CPU %", "MB", "Throughput", "p99");
    for (const auto& [load_name, load] : loads)
        for (const auto& [tool_name, tool] : tools) {
            const Cost cost = costs[{load_name, tool_name}] = steady_cost(load, tool);
            const auto [rate, tail] = load_name == "idle"
                                          ? std::pair<std::string, std::string>("-", "-")
                                          : changes(load, tool);
            fmt::print("{:<10} {:<12} {:>10.0f} {:>6.2f} {:>5.0f} {:>20} {:>22}\n", load_name,
                       tool_name, cost.bpf_ns, cost.cpu_percent, cost.megabytes, rate, tail);
            std::fflush(stdout);
        }
    return meets_targets(costs);
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return exit_code_of([&] { return run({argv + 1, argv + argc}); });
}
