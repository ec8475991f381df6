// Events that the user names: counters, tracepoints and kernel functions.
#pragma once

#include "daemon/kernel/kernel_features.h"

namespace iolens {

enum class NamedEvent { kCounter, kTracepoint, kFunction };

/// By its spelling.
NamedEvent kind_of_event(const std::string& event);

/// Code::kInvalidArgument if this kernel has no such event, or it must not be hooked.
Status check_named_event(const std::string& event, const KernelFeatures& kernel);

/// That failure alone, for any of them. It attaches nothing, so it needs no privileges.
Status check_event_names(const std::vector<std::string>& events);

}  // namespace iolens
