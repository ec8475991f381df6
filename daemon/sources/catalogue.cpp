#include "daemon/sources/catalogue.h"

#include "daemon/kernel/named_events.h"
#include "skeletons/late_unwind.h"

namespace iolens {
namespace {

StartedSource start_named(const SourceRequest& request) {
    RETURN_IF_ERROR(check_named_event(request.event(), request.kernel));
    const NamedEvent kind = kind_of_event(request.event());
    if (kind == NamedEvent::kFunction) return start_function(request);
    return kind == NamedEvent::kTracepoint ? start_tracepoint(request) : start_counter(request);
}

const SourcePlan kBuiltIn[] = {
    {{"cpu"_event}, start_cpu},
    {{"block"_event, "block.stage"_event, "cache"_event}, start_block},
    {{"aio"_event}, start_aio},
    {{"uring"_event}, start_uring},
    {{"fsync"_event}, start_fsync},
    {{"wall"_event, "offcpu"_event, "futex"_event},
     start_sched,
     {"block.stage"_event, "lock"_event}},
    {{"lock"_event}, start_lock},
};

}  // namespace

StatusOr<BpfObject> open_late_unwind() {
    return BpfObject::open<abi::late_unwind_bpf>(Dialect::kBasic);
}

std::vector<SourcePlan> plan_sources(const std::vector<std::string>& events) {
    std::vector<SourcePlan> plans;
    Names left(events.begin(), events.end());
    for (const SourcePlan& source : kBuiltIn) {
        SourcePlan plan{.start = source.start};
        for (const std::string& event : source.events)
            if (left.erase(event)) plan.events.insert(event);
        for (const std::string& event : source.served)
            if (std::ranges::count(events, event)) plan.served.insert(event);
        if (!plan.events.empty() || !plan.served.empty()) plans.push_back(std::move(plan));
    }
    for (const std::string& event : events)
        if (left.erase(event)) plans.push_back({{event}, start_named});
    return plans;
}

}  // namespace iolens
