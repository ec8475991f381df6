#include "daemon/engine/hook_cap.h"

#include <numeric>

namespace iolens {
namespace {

constexpr size_t kSecondsAveraged = 60;
// Where the sources that always run take the whole cap, it is not met by resting the quiet ones.
constexpr double kLeastRoom = 0.1;

}  // namespace

StatusOr<HookCap> HookCap::create(double cap) {
    HookCap result;
    result.cap_ = cap;
    if (cap > 0) {
        ASSIGN_OR_RETURN(result.accounting_, BpfObject::time_programs());
    }
    return result;
}

void HookCap::advance(const std::vector<std::shared_ptr<Channel>>& channels, Duration capacity) {
    std::vector<Shift*> optional;
    std::vector<double> demands;
    double all = 0;
    double fixed = 0;
    for (const auto& channel : channels) {
        const double share = cap_ > 0 ? channel->shift().measure(capacity) : 0;
        all += share;
        if (channel->may_rest()) {
            optional.push_back(&channel->shift());
            demands.push_back(cap_ > 0 ? channel->shift().rota().demand() : 0);
        } else {
            fixed += share;
        }
    }
    shares_.push_back(all);
    if (shares_.size() > kSecondsAveraged) shares_.pop_front();

    const std::vector<uint32_t> lengths =
        fit_rounds(demands, std::max(cap_ - fixed, kLeastRoom * cap_));
    for (size_t i = 0; i < optional.size(); ++i) optional[i]->advance(lengths[i], random_());
}

HookCost HookCap::cost() const {
    return {cap_, std::reduce(shares_.begin(), shares_.end()) /
                      static_cast<double>(std::max<size_t>(shares_.size(), 1))};
}

}  // namespace iolens
