// Sources that sample a perf event.
#include <spdlog/spdlog.h>

#include "daemon/collect/skeletons.h"
#include "daemon/collect/source.h"
#include "daemon/kernel/perf_sampler.h"

namespace iolens {
namespace {

struct Counter {
    perf_event_attr attributes;
    std::string name;
    std::string unit;
};

class SamplingSource : public Source {
  public:
    SamplingSource(Probe probe, const std::string& event, const Counter& counter)
        : Source(std::move(probe), {{event, event, counter.unit, {}, false, false, true}}),
          sampler_(counter.attributes, "on_sample"),
          detail_(fmt::format("{} at {} Hz", counter.name, counter.attributes.sample_freq)) {}

    Status attach() { return sampler_.follow_online_cpus(probe().object()); }

    void update(Harvest&) override { failure_ = attach(); }

    std::string detail(const std::string&) const override {
        return failure_.ok() ? detail_
                             : fmt::format("{}, not on every CPU: {}", detail_, message(failure_));
    }

  private:
    PerfSampler sampler_;
    std::string detail_;
    Status failure_;
};

perf_event_attr sampled(uint32_t type, uint64_t config, uint32_t frequency) {
    perf_event_attr attributes{.type = type, .config = config};
    attributes.freq = 1;
    attributes.sample_freq = frequency;
    return attributes;
}

StartedSource start_sampling(const SourceRequest& request, const Counter& counter) {
    RETURN_IF_ERROR(PerfSampler::check(counter.attributes));
    ASSIGN_OR_RETURN(BpfObject object, BpfObject::open<abi::cpu_bpf>());
    const abi::limits limits =
        Probe::limits_for(request.settings.frequency * BpfObject::possible_cpus(), 0);
    ASSIGN_OR_RETURN(Probe probe, Probe::start(std::move(object), limits,
                                               {{.program = "on_sample", .on_demand = true}}));
    auto source =
        std::make_unique<SamplingSource>(std::move(probe), *request.events.begin(), counter);
    RETURN_IF_ERROR(source->attach());
    return source;
}

}  // namespace

StartedSource start_cpu(const SourceRequest& request) {
    const uint32_t frequency = request.settings.frequency;
    const Counter cycles{sampled(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, frequency), "cycles",
                         "cycles"};
    const Counter clock{sampled(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, frequency),
                        "cpu-clock", "ns"};
    return start_sampling(request, PerfSampler::check(cycles.attributes).ok() ? cycles : clock);
}

}  // namespace iolens
