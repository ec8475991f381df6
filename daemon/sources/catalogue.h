// The source of each event.
#pragma once

#include "daemon/engine/source.h"

namespace iolens {

/// Groups events by source. One that does not exist fails to start, with Code::kInvalidArgument.
std::vector<SourcePlan> plan_sources(const std::vector<std::string>& events);

/// The programs for LateUnwinder.
StatusOr<BpfObject> open_late_unwind();

StartedSource start_cpu(const SourceRequest& request);
StartedSource start_block(const SourceRequest& request);
StartedSource start_aio(const SourceRequest& request);
StartedSource start_uring(const SourceRequest& request);
StartedSource start_fsync(const SourceRequest& request);
StartedSource start_sched(const SourceRequest& request);
StartedSource start_lock(const SourceRequest& request);

// Events that the user names.
StartedSource start_counter(const SourceRequest& request);
StartedSource start_tracepoint(const SourceRequest& request);
StartedSource start_function(const SourceRequest& request);

}  // namespace iolens
