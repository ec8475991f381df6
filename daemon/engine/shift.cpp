#include "daemon/engine/shift.h"

#include <spdlog/spdlog.h>

namespace iolens {
namespace {

// Detaching at the end of a turn would lose the long waits, which are the ones that matter.
constexpr uint32_t kSecondsToLinger = 10;

void scale(abi::measure& measure, uint32_t weight) {
    for (auto* field : {&measure.count, &measure.sum, &measure.bytes, &measure.errors})
        *field *= weight;
    measure.unended *= weight;
}

}  // namespace

double Shift::measure(Duration capacity) {
    const Duration total = probe_.run_time();
    const double share = absl::FDivDuration(total - std::exchange(run_time_, total), capacity);
    rota_.spend(share);
    return share;
}

void Shift::advance(uint32_t length, uint32_t random) {
    rota_.advance(length, random);
    if (!rota_.running()) {
        if (duty_.resting && probe_.attached()) wind_down();
        return;
    }
    seconds_rested_ = 0;
    if (probe_.attached()) return;
    if (const Status attached = probe_.attach(); !attached.ok())
        spdlog::error("a source misses its turn: {}", message(attached));
}

void Shift::wind_down() {
    const std::vector<abi::ticket> in_flight = probe_.tickets();
    if (!in_flight.empty() && ++seconds_rested_ < kSecondsToLinger) return;
    for (const abi::ticket& ticket : in_flight) ++abandoned_[ticket.series.table % abi::MAX_TABLES];
    probe_.detach();
}

void Shift::flip() {
    left_ = duty_;
    duty_.resting = !rota_.running() || !probe_.attached();
    duty_.capped = rota_.length() > 1 || duty_.resting;
    if (!duty_.resting) duty_.weight = rota_.length();
    probe_.control().resting = duty_.resting;
}

void Shift::weigh(Harvest& harvest) {
    for (size_t table = 0; table < abi::MAX_TABLES; ++table)
        harvest.losses.count[table][abi::LOSS_UNTRACKED] += std::exchange(abandoned_[table], 0);
    if (left_.weight == 1) return;
    for (abi::sample_row& sample : harvest.samples) scale(sample.measure, left_.weight);
    for (abi::meter& meter : harvest.meters) {
        scale(meter.measure, left_.weight);
        for (auto& bucket : meter.buckets) bucket *= left_.weight;
    }
}

}  // namespace iolens
