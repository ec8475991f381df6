#include "tests/support/awake_cpus.h"

#include <sched.h>

#include <gtest/gtest.h>

namespace iolens::test {
namespace {

void spin_when_idle(const std::stop_token& stop, unsigned cpu) {
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0) return;  // no test can run there either
    const sched_param none{};
    ASSERT_EQ(sched_setscheduler(0, SCHED_IDLE, &none), 0);
    while (!stop.stop_requested()) {
    }
}

}  // namespace

AwakeCpus::AwakeCpus() {
    for (unsigned cpu = 0; cpu < std::thread::hardware_concurrency(); ++cpu)
        spinners_.emplace_back(spin_when_idle, cpu);
}

}  // namespace iolens::test
