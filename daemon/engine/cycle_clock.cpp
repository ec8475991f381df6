#include "daemon/engine/cycle_clock.h"

#include <unistd.h>

#include <cmath>
#include <sstream>

namespace iolens {
namespace {

constexpr Duration kMemory = absl::Seconds(10);
// The kernel charges whole ticks, so the first figures are coarse.
constexpr double kSlowestGhz = 0.4;
constexpr double kFastestGhz = 6;

}  // namespace

void CycleClock::add_time(Table& table, const Dictionary& dictionary, Duration charged) {
    const double kept = std::exp(-absl::FDivDuration(table.covered, kMemory));
    nanoseconds_ =
        kept * nanoseconds_ + absl::ToDoubleNanoseconds(charged - std::exchange(charged_, charged));
    cycles_ *= kept;
    for (const auto& [key, measure] : table.samples)
        if (dictionary.label(key.labels, "pid"_label) != "0")
            cycles_ += static_cast<double>(measure.sum);

    const double gigahertz =
        std::clamp(cycles_ / std::max(nanoseconds_, 1.0), kSlowestGhz, kFastestGhz);
    for (auto& [key, measure] : table.samples)
        measure.time = std::llround(static_cast<double>(measure.sum) / gigahertz);
    table.timed = table.covered;
}

Duration time_of_tasks(const std::string& stat) {
    std::string name;
    int64_t user = 0, nice = 0, system = 0;
    std::istringstream(stat) >> name >> user >> nice >> system;
    return absl::Seconds(user + nice + system) / sysconf(_SC_CLK_TCK);
}

}  // namespace iolens
