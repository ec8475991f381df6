// The events that exist, and the source of each.
#pragma once

#include "daemon/collect/source.h"

namespace iolens {

struct SourcePlan {
    Names events;
    StartedSource (*start)(const SourceRequest&);
};

/// The built-in events, which are all on by default, in the order of reports.
std::vector<std::string> default_events();

/// Groups events by source. One that does not exist fails to start, with Code::kInvalidArgument.
std::vector<SourcePlan> plan_sources(const std::vector<std::string>& events);

}  // namespace iolens
