#include "daemon/export/delivery.h"

namespace iolens {

void Delivery::set_addresses(const std::vector<Receiver::Address>& addresses) {
    std::list<Receiver> old;  // each may take a second to stop, so outside the lock
    const std::scoped_lock lock(mutex_);
    old.swap(receivers_);
    for (const Receiver::Address& address : addresses) {
        if (const auto kept = std::ranges::find(old, address, &Receiver::address);
            kept != old.end())
            receivers_.splice(receivers_.end(), old, kept);
        else
            receivers_.emplace_back(address, [this] { return log_.firing(); });
    }
}

void Delivery::send(const Alert& alert) {
    const std::scoped_lock lock(mutex_);
    for (Receiver& receiver : receivers_) receiver.send(alert);
}

std::vector<std::string> Delivery::problems() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> problems;
    for (const Receiver& receiver : receivers_)
        if (std::string problem = receiver.problem(); !problem.empty())
            problems.push_back(std::move(problem));
    return problems;
}

}  // namespace iolens
