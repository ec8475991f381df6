#include "daemon/collect/catalogue.h"

#include <algorithm>

#include <fmt/ranges.h>

namespace iolens {
namespace {

const SourcePlan kBuiltIn[] = {
    {{"cpu"}, start_cpu},
    {{"block"}, start_block},
};

}  // namespace

std::vector<std::string> default_events() {
    std::vector<std::string> events;
    for (const SourcePlan& source : kBuiltIn)
        events.insert(events.end(), source.events.begin(), source.events.end());
    return events;
}

StatusOr<std::vector<SourcePlan>> plan_sources(const std::vector<std::string>& events) {
    std::vector<SourcePlan> plans;
    Names left(events.begin(), events.end());
    for (const SourcePlan& source : kBuiltIn) {
        SourcePlan plan{.start = source.start};
        for (const std::string& event : source.events)
            if (left.erase(event)) plan.events.insert(event);
        if (!plan.events.empty()) plans.push_back(std::move(plan));
    }
    if (!left.empty())
        return error(Code::kInvalidArgument, "there is no event '{}'; the events are {}",
                     *left.begin(), fmt::join(default_events(), ", "));
    return plans;
}

}  // namespace iolens
