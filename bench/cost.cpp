// What the default daemon costs on each load, against `biolatency -D` and `runqlat` together.
// Arguments choose loads, and other tools, by name.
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

constexpr int kTurns = 3;
constexpr int kSecondsToSettle = 3;
constexpr int kSteadySeconds = 10;  // one interval
constexpr size_t kLeastPairs = 10, kMostPairs = 60;
constexpr double kWidestMargin = 0.05;

struct Work {
    double operations = 0;
    double rate = 0;  // a second
    double p99 = 0;
};
using Load = std::function<Work(int seconds)>;

/// A running tool's processes, which end with this.
using Attached = std::vector<std::shared_ptr<Job>>;
using Tool = std::function<Attached()>;

Tool iolensd(const std::string& flags) {
    return [flags] {
        const auto daemon = std::make_shared<Daemon>(flags);
        return Attached{{daemon, &daemon->job()}};
    };
}

Tool peers(const std::vector<std::string>& commands) {
    return [commands] {
        Attached jobs;
        for (const std::string& command : commands) jobs.push_back(start_tracer(command));
        return jobs;
    };
}

Tool yardstick() {
    return peers({"biolatency -D", "runqlat"});
}

double total(const Attached& jobs, double (*usage)(pid_t)) {
    double sum = 0;
    for (const auto& job : jobs) sum += usage(job->process().pid());
    return sum;
}

struct Cost {
    double bpf_ns = 0;  // for each operation, or each second without any
    double cpu_percent = 0;
    double megabytes = 0;
};

Cost steady_cost(const Load& load, const Tool& tool, int to_settle, int seconds) {
    absl::SleepFor(absl::Seconds(1));  // the last tool's maps are freed in the background
    const double other_maps = all_map_bytes();
    const Attached attached = tool();
    if (to_settle > 0) load(to_settle);
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    if (!accounting) throw std::runtime_error("BPF_ENABLE_STATS needs root");
    const double bpf_before = total(attached, bpf_run_ns), cpu_before = total(attached, cpu_ns);
    const Duration start = monotonic_time();
    const Work work = load(seconds);
    const double elapsed = absl::ToDoubleNanoseconds(monotonic_time() - start);
    return {
        (total(attached, bpf_run_ns) - bpf_before) / (work.rate > 0 ? work.operations : seconds),
        100 * (total(attached, cpu_ns) - cpu_before) / elapsed,
        (total(attached, resident_bytes) + all_map_bytes() - other_maps) / 1e6};
}

/// By logarithms: a plain mean of noisy ratios is above 1 even when nothing has changed.
class MeanRatio {
  public:
    void add(double ratio) { logs_.push_back(std::log(ratio)); }
    size_t count() const { return logs_.size(); }
    double value() const { return std::exp(mean()); }

    /// Of its 95% confidence interval, as a share of it.
    double margin() const {
        const auto freedom = static_cast<double>(count() - 1);
        const double students_t = 1.96 + 2.8 / freedom;  // or a little less, from ten on
        double squares = 0;
        for (const double one : logs_) squares += (one - mean()) * (one - mean());
        return students_t * std::sqrt(squares / freedom / (freedom + 1));
    }

    std::string text() const {
        if (logs_.empty() || !std::isfinite(mean())) return "-";
        return fmt::format("{:.0f}% ({:.0f} to {:.0f})", 100 * value(),
                           100 * value() * std::exp(-margin()), 100 * value() * std::exp(margin()));
    }

  private:
    double mean() const {
        return std::reduce(logs_.begin(), logs_.end()) / static_cast<double>(count());
    }

    std::vector<double> logs_;
};

/// With the tool, in times that without.
struct Effect {
    MeanRatio rate, p99;
};

Effect effect_of(const Load& load, const Tool& tool) {
    // A first run, and an alternating order, keep what went before from favouring either side.
    const auto measure = [&](bool with_tool) {
        const Attached attached = with_tool ? tool() : Attached{};
        load(with_tool ? 2 : 1);
        return load(1);
    };
    Effect effect;
    while (effect.rate.count() < kLeastPairs ||
           (effect.rate.count() < kMostPairs && effect.rate.margin() > kWidestMargin)) {
        const bool on_first = effect.rate.count() % 2 == 1;
        const Work first = measure(on_first), second = measure(!on_first);
        const Work& on = on_first ? first : second;
        const Work& off = on_first ? second : first;
        effect.rate.add(on.rate / off.rate);
        effect.p99.add(on.p99 / off.p99);
    }
    return effect;
}

Load fio(const std::string& command, const std::string& op) {
    return [=](int seconds) {
        const Json result = fio_result(sh(
            fmt::format("{} --group_reporting --time_based --runtime={}", command, seconds)))[op];
        return Work{result["total_ios"], result["iops"],
                    result["clat_ns"]["percentile"]["99.000000"]};
    };
}

/// Each round is two switches.
Work switch_storm(int seconds) {
    constexpr int kRounds = 50'000;
    double rounds = 0, elapsed = 0;
    for (; elapsed < seconds; rounds += kRounds)
        elapsed += std::stod(
            sh(fmt::format("taskset -c 0 perf bench --format=simple sched pipe -l {}", kRounds)));
    return {2 * rounds, 2 * rounds / elapsed};
}

Work idle(int seconds) {
    absl::SleepFor(absl::Seconds(seconds));
    return {};
}

struct Scenario {
    Load load;
    double target = 0;  // in times the yardstick's BPF time
};

/// Those that the arguments name, or the first `usual` if they name none.
template <typename T>
std::vector<std::pair<std::string, T>> chosen(std::vector<std::pair<std::string, T>> all,
                                              size_t usual, Names& arguments) {
    auto some = all;
    std::erase_if(some, [&](const auto& one) { return arguments.erase(one.first) == 0; });
    all.resize(usual);
    return some.empty() ? all : some;
}

struct Result {
    Cost cost;
    double yardstick_ns = 0;
    double ratio = 0;
    Effect effect;
};

/// Medians of the turns.
Result compare(const Load& load, const Tool& tool) {
    std::vector<double> ours, theirs, ratios, cpu, megabytes;
    for (int turn = 0; turn < kTurns; ++turn) {
        theirs.push_back(steady_cost(load, yardstick(), 0, 4).bpf_ns);
        const Cost cost = steady_cost(load, tool, kSecondsToSettle, kSteadySeconds);
        ours.push_back(cost.bpf_ns);
        ratios.push_back(ours.back() / theirs.back());
        cpu.push_back(cost.cpu_percent);
        megabytes.push_back(cost.megabytes);
    }
    return {{median(ours), median(cpu), median(megabytes)},
            median(theirs),
            median(ratios),
            effect_of(load, tool)};
}

bool meets_targets(const std::string& name, const Scenario& scenario, const Result& result) {
    if (name == "idle") return judge("idle: the daemon's CPU", result.cost.cpu_percent, 0.1, "%");
    bool met = judge(name + ": the daemon's CPU", result.cost.cpu_percent, 0.5, "%");
    if (scenario.target > 0)
        met &=
            judge(name + ": BPF time, in times the yardstick's", result.ratio, scenario.target, "");
    if (name == "io_uring")
        met &= judge(name + ": IOPS lost", 100 * (1 - result.effect.rate.value()), 10, "%");
    return judge(name + ": the margin of its throughput",
                 100 * result.effect.rate.margin() * result.effect.rate.value(), 5, "%") &&
           met;
}

bool run(Names arguments) {
    const Contention scene;
    const LoopDisk disk("1G");
    const std::string two = "--thread=0 --numjobs=2 ";
    const auto scenarios = chosen<Scenario>(
        {{"aio", {fio(disk.fio(two + "--iodepth=32 --ioengine=libaio"), "read"), 0.5}},
         {"io_uring", {fio(disk.fio(two + "--iodepth=32 --ioengine=io_uring"), "read"), 0.5}},
         {"psync", {fio(disk.fio(two + "--ioengine=psync"), "read"), 0.6}},
         {"fsync",
          {fio("fio --output-format=json --name=job --rw=randwrite --bs=4k --size=64m --fsync=1 " +
                   two + "--filename=" + scene.filesystem / "one",
               "write"),
           0.6}},
         {"switches", {switch_storm, 0.6}},
         {"idle", {idle}},
         {"locks", {[&](int seconds) {
              const double rate = std::stod(sh(scene.aio_load("shared", seconds)));
              return Work{rate * seconds, rate};
          }}}},
        6, arguments);
    std::vector<std::pair<std::string, Tool>> all = {
        {"default", iolensd("")},
        {"yardstick", yardstick()},
        {"bpftrace", peers({"bpftrace " SOURCE_DIR "/bench/latency_by_stack.bt"})},
        {"perf",
         peers({"perf record -a -q -N -B -g -e block:block_getrq -o /dev/null -- sh -c 'echo "
                "attached; exec sleep 600'"})}};
    for (const char* event : {"cpu", "block", "block.stage", "uring", "wall", "lock"})
        all.emplace_back(event, iolensd(std::string("--events ") + event));
    const auto tools = chosen(all, 1, arguments);
    if (!arguments.empty())
        throw std::runtime_error("there is no load or tool called " + *arguments.begin());

    sh(disk.fio("--rw=write --bs=1m"));
    std::vector<std::function<bool()>> verdicts;
    fmt::print("{:<9} {:<11} {:>9} {:>9} {:>5} {:>5} {:>4} {:>18} {:>19} {:>5}\n", "Load", "Tool",
               "BPF ns/op", "Yardstick", "Ratio", "CPU %", "MB", "Throughput kept", "p99", "Pairs");
    for (const auto& [name, scenario] : scenarios)
        for (const auto& [tool_name, tool] : tools) {
            const Result result =
                name == "idle"
                    ? Result{steady_cost(scenario.load, tool, kSecondsToSettle, kSteadySeconds)}
                    : compare(scenario.load, tool);
            const auto& [cost, yardstick_ns, ratio, effect] = result;
            fmt::print(
                "{:<9} {:<11} {:>9.0f} {:>9.0f} {:>5.2f} {:>5.2f} {:>4.0f} {:>18} {:>19} {:>5}\n",
                name, tool_name, cost.bpf_ns, yardstick_ns, ratio, cost.cpu_percent, cost.megabytes,
                effect.rate.text(), effect.p99.text(), effect.rate.count());
            std::fflush(stdout);
            if (tool_name == "default")
                verdicts.emplace_back(std::bind_front(meets_targets, name, scenario, result));
        }
    return std::ranges::count_if(verdicts, [](const auto& met) { return !met(); }) == 0;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return exit_code_of([&] { return run({argv + 1, argv + argc}); });
}
