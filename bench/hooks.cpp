// The instructions that function hooks take, against their fallbacks. It runs in a guest whose
// clock counts them: GUEST_CLOCK=instructions scripts/guest 6.1 build/bin/bench_hooks
#include <bpf/bpf.h>

#include "bench/judge.h"
#include "tests/support/daemon.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"

namespace iolens::test {
namespace {

constexpr int kOperations = 4000;

bool run() {
    if (!in_guest()) throw std::runtime_error("it needs a guest: see the top of bench/hooks.cpp");
    const NullDisk disk("memory_backed=1"),
        short_of_tags("hw_queue_depth=2 " + NullDisk::completing_in(50));
    const Filesystem filesystem(disk);
    const std::string aio = "--ioengine=libaio --iodepth=32";
    const std::vector<std::pair<std::string, std::string>> loads = {
        {"AIO", disk.fio(aio)},
        {"AIO, short of tags", short_of_tags.fio(aio)},
        {"fsync",
         "fio --thread --name=job --rw=randwrite --bs=4k --size=16m --fsync=1 --filename=" +
             filesystem / "one"}};
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    for (const char* flags : {"", "--no-function-hooks"}) {
        // Few stacks, as at a real machine's rates: what is left is the hooks.
        Daemon daemon(std::string("--stack-rate 10 --frequency 1 ") + flags);
        const pid_t pid = daemon.job().process().pid();
        for (const auto& [name, load] : loads) {
            const double before = bpf_run_ns(pid);
            sh(fmt::format("{} --number_ios={}", load, kOperations));
            fmt::print("{:<20} {:<20} {:>6.0f} instructions for each operation\n", name, flags,
                       (bpf_run_ns(pid) - before) / kOperations);
        }
    }
    return true;
}

}  // namespace
}  // namespace iolens::test

int main() {
    return iolens::test::exit_code_of(iolens::test::run);
}
