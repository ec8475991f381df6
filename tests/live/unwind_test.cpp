#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/daemon.h"
#include "tests/support/planted.h"
#include "tests/support/usage.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

double whole_share(const Json& report) {
    return report["user_stacks"]["whole"].get<double>() /
           report["user_stacks"]["stacks"].get<double>();
}

TEST(Unwind, StacksWithoutFramePointersAreWholeOnCpuIoAndLockWaits) {
    const LoopDisk disk;
    const Daemon daemon(
        fmt::format("--events cpu,block,futex --frequency {}", in_guest() ? 199 : 499));
    sh(fmt::format("engine {} {}", in_guest() ? 25 : 5, disk.path()));
    for (const std::string event : {"cpu", "block", "futex"}) {
        const Json report = daemon.report("-e " + event + " --where comm=engine --sort symbol");
        fmt::print("{}: {:.2f}% of {} whole\n", event, 100 * whole_share(report),
                   report["samples"].get<int>());
        EXPECT_GE(whole_share(report), 0.99) << event;
        EXPECT_GT(share_under(report, "engine::work"), 0.9) << event;
        if (event != "cpu") continue;
        const double data = share_under(report, "engine::write_data");
        EXPECT_NEAR(data / (data + share_under(report, "engine::write_meta")), 0.7, 0.05);
        fmt::print("write_data: {:.1f}%\n",
                   100 * data / (data + share_under(report, "engine::write_meta")));
    }
    EXPECT_EQ(daemon.report("-e futex --where comm=engine --sort caller")["rows"][0]["caller"],
              "engine::commit");
    EXPECT_THAT(sh(daemon.cli("status")), HasSubstr("are whole"));
    EXPECT_THAT(sh(daemon.cli("report -e cpu -g none | tail -1")),
                HasSubstr("are named throughout"));
}

/// The report of the one read of a new copy of `maze`, which is padded to `size`.
Json only_read_of_a_new_program(const Daemon& daemon, const std::string& size) {
    const LoopDisk earlier, disk;
    const TempDir directory;
    // A drain waits only so long, so the libraries get their tables first.
    await("a whole stack", [&] {
        sh("maze 1000 " + earlier.path());
        return whole_share(daemon.report("-e block --sort comm" + earlier.where())) > 0;
    });
    sh(fmt::format("cp {}/maze {}; truncate -s {} {}", BIN_DIR, directory / "new", size,
                   directory / "new"));
    const Job reader(fmt::format("{} 1 {} stay", directory / "new", disk.path()));
    await("the read", [&] { return !reader.out().empty(); });
    return daemon.report("-e block --sort symbol" + disk.where());
}

TEST(HostUnwind, TheFirstSampleOfANewProgramIsWhole) {
    const Json report = only_read_of_a_new_program(Daemon("--events block"), "+0");
    EXPECT_EQ(report["samples"], 1);
    EXPECT_EQ(whole_share(report), 1);
}

TEST(HostUnwind, ABinaryOnAHungMountHoldsUpNoOthersTables) {
    SlowFuse mount;
    sh(fmt::format("dd if={}/burn of={} conv=notrunc", BIN_DIR, mount.file()));
    Job hung(mount.file() + " 120");
    await("its pages to be read", [&] { return cpu_ns(hung.process().pid()) > 1e8; });
    kill(mount.server(), SIGSTOP);
    const Daemon daemon("--events cpu,block");
    const Undo resume(fmt::format("kill -CONT {}", mount.server()));
    const std::string its = fmt::format("-e cpu --sort comm --where pid={}", hung.process().pid());
    await("its samples", [&] { return daemon.report(its)["samples"] > 5; });

    // Both are large, so they would wait in one queue.
    EXPECT_EQ(whole_share(only_read_of_a_new_program(daemon, "8M")), 1);
    EXPECT_EQ(whole_share(daemon.report(its)), 0);
}

TEST(HostUnwind, FindsItsWayThroughEachDetourAndMarksWhereItStops) {
    const Daemon daemon("--events cpu --frequency 499");
    sh("detours 0.5");
    const auto under = [&](const std::string& symbol) {
        return daemon.report("-e cpu --sort symbol --where comm=detours --where 'symbol=" + symbol +
                             "'");
    };
    for (const char* symbol : {"detours::read_clock", "detours::handle_signal", "crc32_z",
                               "detours::work_in_child", "generated loop"}) {
        const Json report = under(symbol);
        ASSERT_GT(report["samples"], 50) << symbol;
        EXPECT_GT(share_under(report, "main"), 0.95) << symbol;
        EXPECT_GT(whole_share(report), 0.95) << symbol;
    }
    EXPECT_GT(share_under(under("detours::handle_signal"), "detours::raise_signal"), 0.95);
    const Json clock = daemon.report("-e cpu --sort dso --where symbol=detours::read_clock");
    EXPECT_GT(sum(clock, "children", {{"dso", "[vdso]"}}), 0.5 * clock["total"].get<double>());
    EXPECT_EQ(share_under(under("detours::recurse"), "[truncated]"), 1);
}

TEST(HostUnwind, AShortLivedProcessAndADeletedBinaryInItsOwnNamespaceAreNamed) {
    const TempDir directory;
    const Daemon daemon("--events cpu --frequency 499");
    sh("engine 0.2");
    EXPECT_GT(
        share_under(daemon.report("-e cpu --where comm=engine --sort symbol"), "engine::commit"),
        0.8);

    sh(fmt::format(
        "unshare --mount --pid --fork sh -c 'mount -t tmpfs none {0}; cp {1}/burn {0}/gone; "
        "exec 3<{0}/gone; rm {0}/gone; exec /dev/fd/3 1'",
        directory.path(), BIN_DIR));
    const Json report = daemon.report("-e cpu --where dso=gone --sort symbol");
    EXPECT_GT(report["samples"], 100);
    EXPECT_GT(share_under(report, "main"), 0.9);
}

TEST(HostUnwind, AStrippedBinaryIsNamedLaterFromItsDebugFileWithInlinedFrames) {
    const TempDir directory, debug;
    sh(fmt::format("objcopy --only-keep-debug {0}/engine {1}; strip -o {2} {0}/engine", BIN_DIR,
                   debug / "anything", directory / "bare"));
    sh(fmt::format("iolens record -e cpu -F 499 -o {0}/profile -- {0}/bare 0.5; rm {0}/bare",
                   directory.path()));
    const auto report = [&](const std::string& flags) {
        return Json::parse(sh("iolens report --format json -s symbol --where comm=bare -i " +
                              directory / "profile " + flags));
    };
    EXPECT_EQ(share_under(report(""), "engine::checksum"), 0);
    // Of the samples that end in the binary: the kernel's share depends on the cost of a wake-up.
    const std::string named = "--dsos bare --percentage relative --debug-dir " + debug.path();
    EXPECT_GT(share_under(report(named), "engine::checksum"), 0.95);
    const Json inlined = report("--no-children --inline " + named);
    EXPECT_GT(share_under(inlined, "engine::stir (inlined)"), 0.3);
}

/// What perf found in the samples that have user frames.
struct Traces {
    double samples = 0;
    double whole = 0;
    std::map<std::string, double>
        callers;  // the share of samples that pass through each named function
};

Traces perf_traces(const std::string& data) {
    Traces traces;
    std::istringstream lines(sh("perf script --no-inline -F ip,sym,dso -i " + data +
                                " | sed -E 's/^\\s*[0-9a-f]+ //; s/@.* \\(/ (/'; echo"));
    std::set<std::string> stack;
    std::string outermost;
    for (std::string line; std::getline(lines, line);) {
        if (!line.empty()) {
            if (line.find("[kernel") == std::string::npos)
                stack.insert(line.substr(0, line.rfind(" (")));
            outermost = line;
        } else if (!stack.empty()) {
            ++traces.samples;
            traces.whole += outermost.find("clone") != std::string::npos ||
                            outermost.starts_with("_start ") || stack.contains("main") ||
                            stack.contains("start_thread");
            for (const std::string& function : std::exchange(stack, {})) ++traces.callers[function];
        }
    }
    for (auto& [function, share] : traces.callers) share /= traces.samples;
    return traces;
}

void expect_as_good_as_perf(const std::string& command) {
    const TempDir directory;
    const Daemon daemon("--events cpu --frequency 499");
    // So that both start with the files in memory, and we with their tables.
    sh(command + " >/dev/null 2>&1");
    // With perf's largest copy of the stack, and no shell between: its default cuts most of these
    // short, and so does an exec.
    const std::string pid = sh(fmt::format(
        "perf record -q -N -F 199 -m 32M --call-graph dwarf,65528 -o {0} {1} >/dev/null 2>&1; "
        "perf script -G -F pid -i {0} | awk 'NR == 1 {{ print $1 }}'",
        directory / "data", command));
    const Traces theirs = perf_traces(directory / "data");
    const Json ours =
        daemon.report("-e cpu --sort symbol --where pid=" + pid.substr(0, pid.size() - 1));
    fmt::print("whole: perf {:.2f}% of {}, iolens {:.2f}% of {}\n",
               100 * theirs.whole / theirs.samples, theirs.samples, 100 * whole_share(ours),
               ours["samples"].get<int>());
    // Only a few of the samples that come before a process's tables are completed.
    EXPECT_GE(whole_share(ours), theirs.whole / theirs.samples - 0.01);
    int compared = 0;
    for (const auto& [function, share] : theirs.callers) {
        if (share < 0.2 || function == "[unknown]" ||
            sum(ours, "children", {{"symbol", function}}) == 0)
            continue;
        EXPECT_NEAR(share_under(ours, function), share, 0.1) << function;
        ++compared;
    }
    EXPECT_GE(compared, 3);
}

TEST(HostUnwind, FioAgreesWithPerfsDwarfUnwinder) {
    const LoopDisk disk;
    // It sleeps for half of the time, and two shares agree only as well as their samples are many.
    expect_as_good_as_perf(disk.fio("--ioengine=libaio --iodepth=8 --time_based --runtime=10"));
}

TEST(HostUnwind, RocksDbAgreesWithPerfsDwarfUnwinder) {
    const TempDir directory;
    expect_as_good_as_perf(
        "db_bench --benchmarks=fillrandom,readrandom --duration=2 --num=1000000 --db=" +
        directory.path());
}

}  // namespace
}  // namespace iolens::test
