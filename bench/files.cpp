// What naming files, fsync, cache and the slowest operations cost.
//
//   bench/run files [hooks] [memory]
//
// With IOLENS_BEFORE=DIRECTORY, the hooks are set against that iolensd, and not against this one
// without the two events.
#include <fcntl.h>

#include <future>

#include <bpf/bpf.h>

#include "bench/judge.h"
#include "tests/support/disks.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

constexpr int kRounds = 5;

double ns_per_io(const std::string& flags, const char* programs, const std::string& load,
                 const char* op) {
    setenv("IOLENS_FIRST", programs ? programs : "", 1);
    Daemon daemon(flags);
    const auto run = [&](int seconds) {
        return fio_result(
                   sh(fmt::format("{} --time_based --runtime={}", load, seconds)))[op]["total_ios"]
            .get<double>();
    };
    run(2);  // for the budgets to settle
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    const double before = bpf_run_ns(daemon.job().process().pid());
    const double ios = run(2);
    return (bpf_run_ns(daemon.job().process().pid()) - before) / ios;
}

bool hooks() {
    const LoopDisk disk("1G");
    const Filesystem filesystem(disk);
    const std::string fio =
        "fio --output-format=json --name=job --bs=4k --size=256m --filename=" + filesystem / "one";
    sh(fio + " --rw=write --bs=1m --end_fsync=1");
    const char* earlier = std::getenv("IOLENS_BEFORE");
    const std::string without =
        earlier ? "" : "--events cpu,block,block.stage,aio,uring,wall,offcpu,lock,futex";
    bool met = true;
    for (const auto& [name, options, op] :
         {std::tuple("AIO",
                     " --rw=randread --direct=1 --ioengine=libaio --iodepth=32 --numjobs=2 "
                     "--group_reporting",
                     "read"),
          {"buffered reads", " --rw=randread", "read"},
          {"writes with fsync", " --rw=randwrite --fsync=8", "write"}}) {
        std::vector<double> ratios, ours;
        for (int round = 0; round < kRounds; ++round) {
            const double theirs = ns_per_io(without, earlier, fio + options, op);
            ratios.push_back(ours.emplace_back(ns_per_io("", nullptr, fio + options, op)) / theirs);
        }
        met &= judge(fmt::format("{}, {:.0f} ns: times the BPF time without", name, median(ours)),
                     median(ratios), 1.1, "");
    }
    return met;
}

/// Writes a block to each of so many new files, which have so many names.
void churn(const Filesystem& filesystem, int files, int names) {
    constexpr int kWriters = 8;
    alignas(4096) static const std::array<char, 4096> block{};
    const auto write_from = [&](int first) {
        for (int i = first; i < files; i += kWriters) {
            const std::string path = filesystem / fmt::format("{}/{}", first, i % names);
            const UniqueFd file(
                open(path.c_str(), O_WRONLY | O_CREAT | O_DIRECT | O_CLOEXEC, 0600));
            if (write(file.get(), block.data(), block.size()) < 0 || unlink(path.c_str()) != 0)
                throw std::runtime_error("cannot write " + path);
        }
    };
    std::vector<std::future<void>> writers(kWriters);
    for (int i = 0; i < kWriters; ++i) writers[i] = std::async(std::launch::async, write_from, i);
    for (auto& writer : writers) writer.get();
}

bool memory() {
    const LoopDisk disk("1G");
    const Filesystem filesystem(disk);
    sh("cd " + filesystem.path() + "; mkdir $(seq 0 7)");
    Daemon daemon("");
    const auto megabytes_after = [&](int files, int names) {
        churn(filesystem, files, names);
        await_intervals(daemon, 1);
        return (resident_bytes(daemon.job().process().pid()) + all_map_bytes()) / 1e6;
    };
    const double few = megabytes_after(300'000, 1), many = megabytes_after(1'000'000, 1'000'000);
    fmt::print(
        "With its maps, the daemon has {:.0f} MB after eight files, and {:.0f} MB after a "
        "million\n",
        few, many);
    return judge("a million files, in times its memory", many / few, 1.2, "");
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return run_parts(argc, argv, {{"hooks", hooks}, {"memory", memory}});
}
