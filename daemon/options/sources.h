#pragma once

#include "lib/base/time.h"

namespace iolens {

struct SourceSettings {
    uint32_t frequency = 49;
    uint32_t stack_rate = 500;    // a second, for each device and operation
    double stack_budget = 0.005;  // of the host's CPU time
    double hook_cap = 0;          // the same; 0 for none
    Duration stuck_after = absl::Seconds(2);
    bool all_sleeps = false;
    bool names = true;  // of files, and processes' titles
    bool function_hooks = true;
    bool lock_tracepoints = true;
    bool basic_bpf = false;

    bool operator==(const SourceSettings&) const = default;

    /// A second, for a whole source.
    uint32_t stack_limit() const { return 4 * stack_rate; }
};

}  // namespace iolens
