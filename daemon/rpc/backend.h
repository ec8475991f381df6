#pragma once

#include "daemon/alert/monitor.h"
#include "daemon/engine/collector.h"
#include "daemon/engine/drain_loop.h"
#include "daemon/export/delivery.h"
#include "daemon/export/shipper.h"
#include "daemon/options/options.h"
#include "daemon/rpc/certificates.h"
#include "daemon/store/archive.h"
#include "daemon/store/gathering.h"

namespace iolens {

/// The options in force, which a reload replaces.
class LiveOptions {
  public:
    struct Snapshot {
        Options options;
        std::string warning;  // about the last reload
    };

    Snapshot get() const {
        const std::scoped_lock lock(mutex_);
        return snapshot_;
    }
    void set(Snapshot snapshot) {
        const std::scoped_lock lock(mutex_);
        snapshot_ = std::move(snapshot);
    }

  private:
    mutable std::mutex mutex_;
    Snapshot snapshot_;
};

/// What the service answers from.
struct Backend {
    Collector& collector;
    DrainLoop& drains;
    const Timeline& timeline;
    History* history;  // null if none is kept
    const LiveOptions& options;
    const AlertLog& alerts;
    const Monitor& monitor;
    const Delivery& delivery;
    const Shipper* shipper;            // null without a fleet
    const Certificates* certificates;  // null without TLS
    CallersMemory& memory;
    Time started = wall_time();
};

}  // namespace iolens
