// bursts SECONDS: takes every CPU for the same 7 of each 8 ms. Run it at a real-time priority.
#include <sched.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void burst_on(unsigned cpu, Clock::time_point start, Clock::time_point end) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    for (Clock::time_point next = start; next < end; next += 8ms) {
        std::this_thread::sleep_until(next);
        while (Clock::now() < next + 7ms) continue;
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) return std::fputs("usage: bursts SECONDS\n", stderr), 2;
    const Clock::time_point start = Clock::now() + 10ms;
    std::vector<std::jthread> threads;
    threads.reserve(std::thread::hardware_concurrency());
    for (unsigned cpu = 0; cpu < std::thread::hardware_concurrency(); ++cpu)
        threads.emplace_back(burst_on, cpu, start,
                             start + std::chrono::seconds(std::stoi(argv[1])));
}
