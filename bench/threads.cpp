// What the thread ledger costs for threads that do nothing.
#include <latch>
#include <thread>

#include "bench/judge.h"
#include "tests/support/usage.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

/// The pass over the threads runs in the daemon, so its CPU time has that too.
double cpu_percent(Daemon& daemon) {
    await_intervals(daemon, 2);  // for new threads to count as dormant
    const pid_t pid = daemon.job().process().pid();
    const double before = cpu_ns(pid);
    absl::SleepFor(absl::Seconds(20));
    return 100 * (cpu_ns(pid) - before) / 20e9;
}

bool idling() {
    Daemon daemon("");
    const double without = cpu_percent(daemon);
    std::latch end(1);
    std::vector<std::jthread> threads(10'000);
    for (std::jthread& thread : threads) thread = std::jthread([&] { end.wait(); });
    const double with = cpu_percent(daemon);
    end.count_down();
    fmt::print("The daemon takes {:.2f}% of a core, and {:.2f}% with the threads\n", without, with);
    return judge("what 10,000 idle threads add, of a core", with - without, 0.5, "%");
}

}  // namespace
}  // namespace iolens::test

int main() {
    using namespace iolens::test;
    return exit_code_of(idling);
}
