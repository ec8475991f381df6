#include "daemon/engine/rota.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace iolens {

double Rota::demand() const {
    return std::max(spent_, spent_before_);
}

void Rota::advance(uint32_t length, uint32_t random) {
    if (++second_ == length_) {
        second_ = 0;
        length_ = length;
        turn_ = random % length;
    }
    if (running()) spent_before_ = std::exchange(spent_, 0);
}

std::vector<uint32_t> fit_rounds(const std::vector<double>& demands, double room) {
    std::vector<size_t> order(demands.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t source) { return demands[source]; });

    std::vector<uint32_t> lengths(demands.size());
    auto left = static_cast<double>(demands.size());
    for (const size_t source : order) {
        const double part = std::max(room / left--, 1e-12);
        lengths[source] = static_cast<uint32_t>(
            std::clamp<double>(std::ceil(demands[source] / part), 1, Rota::kLongestRound));
        room -= demands[source] / lengths[source];
    }
    return lengths;
}

}  // namespace iolens
