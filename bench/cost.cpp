// BPF time per I/O on the reference load, beside biolatency's.
//
// The load's own throughput varies too much to show a cost, so it is read from the kernel's
// accounting. Tools take turns: attached together, the first would pay the second's cache misses.
#include <algorithm>
#include <iostream>

#include <bpf/bpf.h>

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

constexpr int kRounds = 5;
constexpr double kTarget = 0.5;

/// Of all the programs that a process holds.
double run_time_ns(pid_t pid) {
    return std::stod(
        sh(fmt::format("cat /proc/{}/fdinfo/* 2>/dev/null | awk '/^run_time_ns/ {{ sum += $2 }} "
                       "END {{ printf \"%.0f\", sum }}'",
                       pid)));
}

struct Result {
    double ns_per_io;
    double iops;
};

Result measure(const Disk& disk, pid_t tool) {
    const double before = run_time_ns(tool);
    const Json read = fio_result(sh(disk.fio(
        "--thread=0 --ioengine=libaio --iodepth=32 --numjobs=2 --time_based --runtime=4")))["read"];
    return {(run_time_ns(tool) - before) / read["total_ios"].get<double>(), read["iops"]};
}

Result measure_biolatency(const Disk& disk) {
    Job tool(
        "unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; exec stdbuf -oL biolatency "
        "-D'");
    await("biolatency to attach", [&] {
        if (!tool.process().running()) throw std::runtime_error("biolatency ended: " + tool.err());
        return !tool.out().empty();
    });
    return measure(disk, tool.process().pid());
}

Result measure_iolens(const Disk& disk, const std::string& flags) {
    Daemon daemon(flags);
    return measure(disk, daemon.job().process().pid());
}

double median(std::vector<Result> results, double Result::* field) {
    std::ranges::sort(results, {}, field);
    return results[results.size() / 2].*field;
}

bool run(const std::vector<std::string>& configurations) {
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    if (!accounting) throw std::runtime_error("BPF_ENABLE_STATS needs root");
    const LoopDisk disk("1G");
    sh(disk.fio("--rw=write --bs=1m"));

    std::vector<Result> peer;
    std::map<std::string, std::vector<Result>> ours;
    for (int round = 0; round < kRounds; ++round) {
        peer.push_back(measure_biolatency(disk));
        for (const std::string& events : configurations)
            ours[events].push_back(measure_iolens(disk, "--events " + events));
    }

    const auto print = [&](const std::string& name, const std::vector<Result>& results) {
        const auto [least, most] = std::ranges::minmax(results, {}, &Result::ns_per_io);
        const double cost = median(results, &Result::ns_per_io);
        const double ratio = cost / median(peer, &Result::ns_per_io);
        fmt::print("{:<58} {:>6.0f} {:>5.0f}-{:<5.0f} {:>6.2f} {:>8.0f}\n", name, cost,
                   least.ns_per_io, most.ns_per_io, ratio, median(results, &Result::iops));
        return ratio;
    };
    fmt::print("{:<58} {:>6} {:^11} {:>6} {:>8}\n", "Median of 5 rounds", "ns/IO", "range", "ratio",
               "IOPS");
    print("biolatency -D", peer);
    bool met = true;
    for (const std::string& events : configurations)
        if (print("iolensd --events " + events, ours[events]) > kTarget && events == "block")
            met = false;
    if (!met) fmt::print("MISSED: block must cost at most {} times biolatency\n", kTarget);
    return met;
}

}  // namespace
}  // namespace iolens::test

/// Each argument is a list for --events.
int main(int argc, char** argv) try {
    std::vector<std::string> configurations(argv + 1, argv + argc);
    if (configurations.empty())
        configurations = {"block",
                          "block,block.stage",
                          "cpu",
                          "uring",
                          "offcpu,futex",
                          "lock",
                          "block:block_getrq",
                          "cpu,block,block.stage,aio,uring,offcpu,futex,lock"};
    return iolens::test::run(configurations) ? 0 : 1;
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
