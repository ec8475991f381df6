#pragma once

#include "daemon/collect/collector.h"
#include "daemon/collect/drain_loop.h"
#include "daemon/store/timeline.h"

namespace iolens {

/// What the service answers from.
struct Backend {
    Collector& collector;
    const Collector::Lease& standing;  // the events that the daemon was told to run
    DrainLoop& drains;
    const Timeline& timeline;
    Duration interval;
    Time started = wall_time();
};

}  // namespace iolens
