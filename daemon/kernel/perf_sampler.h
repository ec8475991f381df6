#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <map>

#include "daemon/kernel/bpf_object.h"

namespace iolens {

/// Runs a program on a perf event's overflows, on every online CPU.
class PerfSampler {
  public:
    PerfSampler(const perf_event_attr& event, std::string program);

    /// Whether this machine can sample the event: Code::kUnimplemented if it has no such counter.
    static Status check(const perf_event_attr& event);

    /// Opens the event on CPUs that lack it, and forgets those that are offline.
    Status follow_online_cpus(BpfObject& object);

  private:
    perf_event_attr event_;
    std::string program_;
    std::map<std::pair<int, ino_t>, Link> links_;  // by CPU and its time online
    std::string uevents_;  // the kernel's count of them, when all CPUs were last followed
};

}  // namespace iolens
