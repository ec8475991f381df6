// What a user stack costs, and the daemon's memory while it profiles a very large program.
#include <fstream>

#include <bpf/bpf.h>

#include "bench/judge.h"
#include "tests/support/daemon.h"

namespace iolens::test {
namespace {

double field_sum(const std::string& field, const std::string& files) {
    return std::stod(sh(fmt::format(
        "cat {} 2>/dev/null | awk '/^{}:/ {{ sum += $2 }} END {{ printf \"%.0f\", sum }}'", files,
        field)));
}

/// clang with libLLVM is over 170 MB, and its stacks are deep and rarely the same.
bool clang() {
    const UniqueFd accounting(bpf_enable_stats(BPF_STATS_RUN_TIME));
    const TempDir directory;
    std::ofstream(directory / "heavy.cpp") << "#include <regex>\nbool f(const char* s) { return "
                                              "std::regex_search(s, std::regex(s)); }\n";
    const std::string compile = fmt::format(
        "for i in 1 2 3; do clang++-22 -O2 -c {0}/heavy.cpp -o {0}/heavy.o & clang++-22 -O1 -c "
        "{0}/heavy.cpp -o {0}/other.o; wait; done",
        directory.path());
    {
        Daemon daemon("--events cpu --frequency 499");
        const std::string info = fmt::format("/proc/{}/fdinfo/*", daemon.job().process().pid());
        sh(compile);
        const double time = field_sum("run_time_ns", info), runs = field_sum("run_cnt", info);
        const Json stacks =
            daemon.report("-e cpu --sort symbol --focus LLVM.so\\|libclang")["user_stacks"];
        fmt::print(
            "{:.1f} us for each sample, with its kernel stack; {:.1f} user frames on average; "
            "{:.1f}% whole\n",
            time / runs / 1000, stacks["frames"].get<double>() / stacks["stacks"].get<double>(),
            100 * stacks["whole"].get<double>() / stacks["stacks"].get<double>());
    }
    Daemon daemon("");
    sh(compile);
    const std::string proc = fmt::format("/proc/{}/", daemon.job().process().pid());
    const double tables =
        std::stod(sh("bpftool map show name iolens_unwind | awk '/memlock/ { sum += $NF } END { "
                     "print sum + 0 }'"));
    fmt::print("resident now {:.0f} MB, unwind tables {:.0f} MB\n",
               field_sum("VmRSS", proc + "status") * 1024 / 1e6, tables / 1e6);
    return judge("peak resident memory and unwind tables",
                 (field_sum("VmHWM", proc + "status") * 1024 + tables) / 1e6, 150, "MB");
}

}  // namespace
}  // namespace iolens::test

int main(int argc, char** argv) {
    return iolens::test::run_parts(argc, argv, {{"clang", iolens::test::clang}});
}
