#pragma once

#include <list>

#include "daemon/alert/alert_log.h"
#include "daemon/export/receiver.h"

namespace iolens {

/// The receivers that are configured. Safe for any thread.
class Delivery {
  public:
    explicit Delivery(const AlertLog& log) : log_(log) {}

    /// One that stays keeps its queue.
    void set_addresses(const std::vector<Receiver::Address>& addresses);
    void send(const Alert& alert);
    std::vector<std::string> problems() const;

  private:
    const AlertLog& log_;
    mutable std::mutex mutex_;
    std::list<Receiver> receivers_;
};

}  // namespace iolens
