// The memory of the default sources' maps beside 100 disks. For many CPUs, run it in a guest:
// GUEST_CPUS=2,maxcpus=255 scripts/guest 6.12 build/bin/bench_maps
#include <list>

#include <bpf/libbpf.h>

#include "bench/judge.h"
#include "lib/base/file.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"

namespace iolens::test {
namespace {

constexpr size_t kDevices = 100;

bool run() {
    std::list<LoopDisk> disks(kDevices);
    const double other_maps = all_map_bytes();
    const Daemon daemon("");
    const double measured = all_map_bytes() - other_maps;

    fmt::print("{} possible CPUs and {} disks\n", libbpf_num_possible_cpus(),
               list_directory("/sys/block").size());

    for (const LoopDisk& disk : disks) sh("maze 10 " + disk.path());
    const Json report = daemon.report("-e block --sort device");
    const auto miscounted = std::ranges::count_if(disks, [&](const LoopDisk& disk) {
        return sum(report, "count", {{"device", disk.name()}}) != 10;
    });
    const bool counted =
        judge("disks whose reads were miscounted", static_cast<double>(miscounted), 0, "");
    return judge("the maps", measured / 1e6, 200, "MB") && counted;
}

}  // namespace
}  // namespace iolens::test

int main() {
    return iolens::test::exit_code_of(iolens::test::run);
}
