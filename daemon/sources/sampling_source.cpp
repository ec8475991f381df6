// Sources that sample a perf event.
#include "daemon/engine/cycle_clock.h"
#include "daemon/kernel/counter_names.h"
#include "daemon/kernel/perf_sampler.h"
#include "daemon/sources/catalogue.h"
#include "lib/base/file.h"
#include "skeletons/cpu.h"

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
        : Source(std::move(probe), {TableSpec::of({event, event, counter.unit})},
                 fmt::format("{} at {} Hz", counter.name, counter.attributes.sample_freq)),
          sampler_(counter.attributes, "on_sample") {
        if (event == "cpu"_event && counter.unit == "cycles") clock_.emplace(charged_time());
    }

    Status attach() { return sampler_.follow_online_cpus(probe().object()); }

    bool has_budget() const override { return false; }
    bool may_rest() const override { return false; }
    void update(Harvest&, const KernelSymbols&) override { failure_ = attach(); }

    void finish(Table& table, Dictionary& dictionary, const std::string& /*host*/) override {
        if (clock_) clock_->add_time(table, dictionary, charged_time());
    }

    std::string detail(const std::string& event) const override {
        return Source::detail(event) +
               (failure_.ok() ? "" : ", not on every CPU: " + message(failure_));
    }

  private:
    static Duration charged_time() { return time_of_tasks(read_attribute("/proc/stat")); }

    PerfSampler sampler_;
    std::optional<CycleClock> clock_;
    Status failure_;
};

Counter sampled(perf_event_attr attributes, const std::string& name, const SourceRequest& request) {
    attributes.freq = 1;
    attributes.sample_freq = request.settings.frequency;
    const bool clock =
        attributes.type == PERF_TYPE_SOFTWARE && attributes.config <= PERF_COUNT_SW_TASK_CLOCK;
    const bool cycles =
        attributes.type == PERF_TYPE_HARDWARE && attributes.config == PERF_COUNT_HW_CPU_CYCLES;
    return {attributes, name, clock ? "ns" : cycles ? "cycles" : "events"};
}

StartedSource start_sampling(const SourceRequest& request, const Counter& counter) {
    RETURN_IF_ERROR(PerfSampler::check(counter.attributes));
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::cpu_bpf>());
    const Demand demand{.stacks = request.settings.frequency * BpfObject::possible_cpus()};
    ASSIGN_OR_RETURN(Probe probe, Probe::start(std::move(object), demand,
                                               {{.program = "on_sample", .on_demand = true}}));
    auto source = std::make_unique<SamplingSource>(std::move(probe), request.event(), counter);
    RETURN_IF_ERROR(source->attach());
    return source;
}

}  // namespace

StartedSource start_cpu(const SourceRequest& request) {
    const Counter cycles = sampled({.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES},
                                   "cycles", request);
    const Counter clock = sampled({.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK},
                                  "cpu-clock", request);
    return start_sampling(request, PerfSampler::check(cycles.attributes).ok() ? cycles : clock);
}

StartedSource start_counter(const SourceRequest& request) {
    ASSIGN_OR_RETURN(const perf_event_attr attributes, encode_counter(request.event()));
    return start_sampling(request, sampled(attributes, request.event(), request));
}

}  // namespace iolens
