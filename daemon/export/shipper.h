#pragma once

#include "daemon/store/history.h"
#include "lib/fleet/shipment.h"

namespace iolens {

struct ShippingState {
    Status health;
    std::optional<Time> shipped_until;
    size_t backlog = 0;  // roll-ups, most of them a minute long
};

/// Copies the history's minutes to the fleet store, on a thread of its own. The store itself says
/// what it has, so there is no cursor to lose. No call here waits for it.
class Shipper {
  public:
    Shipper(FleetOptions options, std::string host, History& history);

    /// Call it when an interval has closed.
    void catch_up();
    ShippingState state() const;

  private:
    void run(const std::stop_token& stop);
    Status ship_backlog(const std::stop_token& stop);
    bool is_shipped(const Entry& entry) const;
    void note_progress(const std::vector<Entry>& roll_ups);
    void set_busy_since(Duration time);
    void pause(const std::stop_token& stop, Duration length, bool until_asked = false);

    const FleetOptions options_;
    const std::string host_;
    History& history_;
    Shipment shipment_;
    std::set<Time> shipped_;  // by start
    Names known_hosts_;       // whose shipments the store has listed since its last failure

    mutable std::mutex mutex_;
    std::condition_variable_any woken_;
    bool asked_ = false;
    ShippingState state_;
    Duration busy_since_ = absl::InfiniteDuration();
    std::jthread thread_;
};

}  // namespace iolens
