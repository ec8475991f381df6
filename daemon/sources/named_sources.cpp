// Tracepoints and kernel functions that the user names.
#include <algorithm>

#include "daemon/sources/catalogue.h"
#include "skeletons/function.h"
#include "skeletons/tracepoint.h"

namespace iolens {
namespace {

class TracepointSource : public Source {
  public:
    TracepointSource(Probe probe, const std::string& event, Link link)
        : Source(std::move(probe),
                 {TableSpec::of(
                     {.name = event, .event = event, .unit = "events", .has_totals = true})},
                 "every hit counted; stacks on a budget"),
          link_(std::move(link)) {}

  private:
    Link link_;
};

}  // namespace

StartedSource start_tracepoint(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string name = event.substr(event.find(':') + 1);
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::tracepoint_bpf>());
    ASSIGN_OR_RETURN(
        Probe probe,
        Probe::start(std::move(object), {.stacks = 2 * request.settings.stack_rate, .series = 1},
                     {{.program = "on_hit", .meters = true, .on_demand = true}}));
    probe.control().under_bpf_locks =
        std::ranges::any_of(std::array{"conten", "lock_", "ipi_", "irq_", "preempt_"},
                            [&](const char* prefix) { return name.starts_with(prefix); });
    ASSIGN_OR_RETURN(Link link, probe.object().attach_to_tracepoint("on_hit", name));
    return std::make_unique<TracepointSource>(std::move(probe), event, std::move(link));
}

StartedSource start_function(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string name = event.substr(kFunctionPrefix.size());
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::function_bpf>());
    for (const char* program : {"on_entry", "on_exit"})
        RETURN_IF_ERROR(object.set_function(program, name));
    StatusOr<Probe> probe = Probe::start(
        std::move(object), {.stacks = 2 * request.settings.stack_rate, .series = 1},
        {{.program = "on_exit", .meters = true}, {.program = "on_entry", .meters = true}});
    RETURN_IF_ERROR(in_context("the kernel cannot trace that function", probe.status()));
    return std::make_unique<Source>(*std::move(probe), std::vector{table_named(event)},
                                    "every call timed; stacks on a budget");
}

}  // namespace iolens
