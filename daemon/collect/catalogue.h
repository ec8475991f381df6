// The events that exist, and the source of each.
#pragma once

#include "daemon/collect/source.h"

namespace iolens {

struct SourcePlan {
    Names events;
    StartedSource (*start)(const SourceRequest&);
    Status (*check)(const SourceRequest&) = nullptr;  // of a name that the user gave

    StartedSource run(const SourceRequest& request) const {
        if (check) RETURN_IF_ERROR(check(request));
        return start(request);
    }
};

/// The built-in events, which are all on by default, in the order of reports.
std::vector<std::string> default_events();

/// Groups events by source. One that does not exist fails to start, with Code::kInvalidArgument.
std::vector<SourcePlan> plan_sources(const std::vector<std::string>& events);

/// Fails on an event that this kernel does not have. It attaches nothing, so it needs no
/// privileges.
Status check_event_names(const std::vector<std::string>& events);

}  // namespace iolens
