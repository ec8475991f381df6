// The memory of the default sources' maps, against the formula in docs/performance.md. For many
// CPUs, run it in a guest: GUEST_CPUS=4,maxcpus=64 scripts/guest 6.1 build/bin/bench_maps
#include <bit>
#include <list>

#include <bpf/libbpf.h>

#include "bench/judge.h"
#include "lib/base/file.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"

namespace iolens::test {
namespace {

constexpr size_t kDevices = 200;

double formula(uint32_t cpus, uint32_t disks) {
    const uint32_t rounded = std::bit_ceil(cpus);
    const uint32_t meters =
        std::bit_ceil(std::min(cpus * std::max(256U, 8 * disks), 32768U)) + 192 * rounded;
    const uint32_t tickets = std::clamp(1024 * rounded, 32768U, 262144U);
    const uint64_t memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    const uint64_t evictions = std::bit_ceil(std::clamp<uint64_t>(memory >> 14, 2 << 20, 16 << 20));
    return 2688.0 * meters + 320.0 * tickets + 672.0 * std::bit_ceil(98 * cpus) + 150e3 * cpus +
           static_cast<double>(evictions) + 192.0 * 32768 + 30e6;
}

bool run() {
    std::list<LoopDisk> disks(kDevices);
    const double other_maps = all_map_bytes();
    const Daemon daemon("");
    const double measured = all_map_bytes() - other_maps;

    const int cpus = libbpf_num_possible_cpus();
    const size_t all_disks = list_directory("/sys/block").size();
    const double expected = formula(cpus, all_disks);
    fmt::print("{} CPUs and {} disks: {:.1f} MB of maps, and {:.1f} by the formula\n", cpus,
               all_disks, measured / 1e6, expected / 1e6);

    for (const LoopDisk& disk : disks) sh("maze 10 " + disk.path());
    const Json report = daemon.report("-e block --sort device");
    const auto miscounted = std::ranges::count_if(disks, [&](const LoopDisk& disk) {
        return sum(report, "count", {{"device", disk.name()}}) != 10;
    });
    const bool counted =
        judge("disks whose reads were miscounted", static_cast<double>(miscounted), 0, "");
    return judge("the formula's error", 100 * std::abs(expected / measured - 1), 15, "%") &&
           counted;
}

}  // namespace
}  // namespace iolens::test

int main() {
    return iolens::test::exit_code_of(iolens::test::run);
}
