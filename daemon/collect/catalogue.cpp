#include "daemon/collect/catalogue.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "daemon/kernel/counter_names.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

const SourcePlan kBuiltIn[] = {
    {{"cpu"}, start_cpu},     {{"block", "block.stage"}, start_block}, {{"aio"}, start_aio},
    {{"uring"}, start_uring}, {{"offcpu", "futex"}, start_offcpu},     {{"lock"}, start_lock},
};

Status check_counter(const SourceRequest& request) {
    if (const Status status = encode_counter(request.event()).status();
        status.code() != Code::kNotFound)
        return status;

    std::vector<std::string> known = counter_names();
    std::ranges::copy(default_events(), std::back_inserter(known));
    for (const std::string& tracepoint : request.kernel.tracepoints())
        known.push_back(tracepoint.substr(0, tracepoint.find('_')) + ":" + tracepoint);
    return error(
        Code::kInvalidArgument,
        "no such event{}; the events are {}, CATEGORY:TRACEPOINT, func:NAME and perf's counters",
        suggest(request.event(), known), fmt::join(default_events(), ", "));
}

SourcePlan plan_named(const std::string& event) {
    if (event.starts_with(kFunctionPrefix)) return {{event}, start_function, check_function};
    // Counters can have colons too, as in cycles:u.
    const Code counter = encode_counter(event).status().code();
    if (event.find(':') != std::string::npos && counter != Code::kOk &&
        counter != Code::kInvalidArgument)
        return {{event}, start_tracepoint, check_tracepoint};
    return {{event}, start_counter, check_counter};
}

}  // namespace

std::vector<std::string> default_events() {
    std::vector<std::string> events;
    for (const SourcePlan& source : kBuiltIn)
        events.insert(events.end(), source.events.begin(), source.events.end());
    return events;
}

Status check_event_names(const std::vector<std::string>& events) {
    const std::vector<SourcePlan> plans = plan_sources(events);
    if (std::ranges::none_of(plans, [](const SourcePlan& plan) { return plan.check != nullptr; }))
        return {};
    ASSIGN_OR_RETURN(const KernelFeatures kernel, KernelFeatures::load(false));
    const SourceSettings settings;
    for (const SourcePlan& plan : plans) {
        const SourceRequest request{plan.events, settings, kernel};
        const Status status = plan.check ? plan.check(request) : Status();
        if (status.code() == Code::kInvalidArgument) return in_context(request.event(), status);
    }
    return {};
}

std::vector<SourcePlan> plan_sources(const std::vector<std::string>& events) {
    std::vector<SourcePlan> plans;
    Names left(events.begin(), events.end());
    for (const SourcePlan& source : kBuiltIn) {
        SourcePlan plan{.start = source.start};
        for (const std::string& event : source.events)
            if (left.erase(event)) plan.events.insert(event);
        if (!plan.events.empty()) plans.push_back(std::move(plan));
    }
    for (const std::string& event : events)
        if (left.erase(event)) plans.push_back(plan_named(event));
    return plans;
}

}  // namespace iolens
