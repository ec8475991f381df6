// The time to print a call-graph report, beside perf report's, and for a million distinct stacks.
#include <fstream>
#include <random>

#include "bench/judge.h"
#include "lib/profile/codec.h"
#include "tests/support/disks.h"

namespace iolens::test {
namespace {

bool against_perf() {
    const LoopDisk disk("1G");
    const TempDir directory;
    Job load(disk.fio(
        "--thread=0 --ioengine=libaio --iodepth=32 --numjobs=2 --time_based --runtime=100"));
    Job perf("perf record -q -N -a -g -F 999 -o " + directory / "perf.data" + " sleep 60");
    sh("iolens record -e cpu -F 999 --duration 60s -o " + directory / "recording");
    perf.wait();
    load.process().signal(SIGTERM);
    load.wait();
    const double theirs =
        median_seconds("perf report --stdio --no-inline -i " + directory / "perf.data");
    const double ours = median_seconds("iolens report -i " + directory / "recording");
    fmt::print("60 s at 999 Hz: perf report {:.2f} s, iolens report {:.3f} s\n", theirs, ours);
    return judge("our time, as a share of perf's", ours / theirs, 0.2, "");
}

/// Stacks of 15 to 30 frames, through 20,000 functions that each have three callees.
Profile million_stacks() {
    constexpr uint32_t kFunctions = 20'000;
    Profile profile;
    Dictionary& dictionary = profile.dictionary;
    Table& table = profile.add_table({"cpu", "cpu", "ns", {"comm", "container", "host"}});
    for (uint32_t function = 0; function < kFunctions; ++function)
        dictionary.frames.intern(
            {.module = dictionary.intern("/usr/bin/db"),
             .symbol = dictionary.intern(fmt::format("storage::Engine::step_{}", function))});
    const LabelSetId labels = dictionary.intern(Labels{{"comm", "db"}});
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    while (table.samples.size() < 1'000'000) {
        Stack stack(15 + random() % 16);
        uint32_t function = 0;
        for (FrameId& frame : stack | std::views::reverse) {
            frame = FrameId{function + 1};
            function = (function * 31 + 1 + random() % 3 * 977) % kFunctions;
        }
        table.samples[{dictionary.stacks.intern(std::move(stack)), labels}].merge(
            {.count = 1, .sum = 1'001'001, .max = 1'001'001, .samples = 1});
    }
    return profile;
}

bool million() {
    const TempDir directory;
    std::ofstream(directory / "recording") << to_recording(million_stacks());
    const std::string report = "iolens report -i " + directory / "recording";
    const bool quick = judge("a million distinct stacks", median_seconds(report), 3, "s");
    return judge("its peak memory",
                 std::stod(sh("command time -f %M " + report + " 2>&1 >/dev/null")) * 1024 / 1e9, 1,
                 "GB") &&
           quick;
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    using namespace iolens::test;
    return run_parts(argc, argv, {{"perf", against_perf}, {"million", million}});
}
