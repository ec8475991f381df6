// Ten times the stacks, processes or history may take ten times the time and memory, and no more.
#include "bench/judge.h"
#include "daemon/store/store.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/generated_host.h"
#include "tests/support/usage.h"

namespace iolens::test {
namespace {

/// Of the daemon, without what it had at the start.
struct Growth {
    double cpu_ns;
    double peak_bytes;
};

Growth growth_of(Daemon& daemon, const std::string& script) {
    const pid_t pid = daemon.job().process().pid();
    const auto peak = [&] {
        return 1024 *
               std::stod(sh(fmt::format("awk '/^VmHWM/ {{ print $2 }}' /proc/{}/status", pid)));
    };
    sh(fmt::format("echo 5 >/proc/{}/clear_refs", pid));  // resets the peak
    const Growth before{cpu_ns(pid), peak()};
    sh(script);
    return {cpu_ns(pid) - before.cpu_ns, peak() - before.peak_bytes};
}

bool scales(const std::string& what, int usual, const std::function<Growth(int)>& measure) {
    const auto median_of_five = [&](int size) {
        std::vector<double> times, peaks;
        for (int run = 0; run < 5; ++run) {
            const Growth growth = measure(size);
            times.push_back(growth.cpu_ns);
            peaks.push_back(growth.peak_bytes);
        }
        return Growth{median(times), median(peaks)};
    };
    const Growth small = median_of_five(usual), large = median_of_five(10 * usual);
    fmt::print("{} {}: {:.2f} s and {:.0f} MB; ten times that: {:.2f} s and {:.0f} MB\n", usual,
               what, small.cpu_ns / 1e9, small.peak_bytes / 1e6, large.cpu_ns / 1e9,
               large.peak_bytes / 1e6);
    const bool time = judge("  times the CPU time", large.cpu_ns / small.cpu_ns, 10, "");
    return judge("  times the memory", large.peak_bytes / small.peak_bytes, 10, "") && time;
}

/// Collecting a load, with a stack for every read, and reporting on it.
Growth profiling(const std::function<std::string(const Disk&)>& load) {
    const LoopDisk disk;
    Daemon daemon("--events block --stack-rate 20000");
    sh("maze 100 " + disk.path());
    return growth_of(daemon,
                     load(disk) + "; " + daemon.cli("report -e block -g none --sort pid,symbol"));
}

bool stacks() {
    return scales("stacks", 5000, [](int count) {
        return profiling(
            [&](const Disk& disk) { return fmt::format("maze {} {}", count, disk.path()); });
    });
}

bool processes() {
    return scales("processes", 500, [](int count) {
        return profiling([&](const Disk& disk) {
            return fmt::format("seq {} | xargs -P 8 -I _ maze 4 {}", count, disk.path());
        });
    });
}

void generate(const std::string& directory, int hours) {
    Store store = must(Store::open(directory, 1 << 30));
    GeneratedHost host({"generated", "6.12.0"}, 1, 40);
    const Time now =
        absl::UnixEpoch() + absl::Floor(wall_time() - absl::UnixEpoch(), absl::Hours(1));
    for (uint64_t hour = 1; std::cmp_less_equal(hour, hours); ++hour) {
        const Time end = now - absl::Hours(hours - hour);
        Status status = store.append(host.interval({end - absl::Hours(1), end}), hour, {1, hour});
        status.Update(store.tidy());
        if (!status.ok()) throw std::runtime_error(message(status));
    }
}

bool history() {
    std::map<int, TempDir> histories;
    return scales("hours of history", 72, [&](int hours) {
        const auto [history, is_new] = histories.try_emplace(hours);
        const TempDir& directory = history->second;
        if (is_new) generate(directory.path(), hours);
        Daemon daemon("--events uring --data-dir " + directory.path());
        return growth_of(daemon, daemon.cli("report -e cpu --since 31d"));
    });
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return run_parts(argc, argv,
                     {{"stacks", stacks}, {"processes", processes}, {"history", history}});
}
