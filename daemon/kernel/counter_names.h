// Perf events by name, through libpfm4.
#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "lib/base/status.h"

namespace iolens {

/// Takes perf's and libpfm4's spellings. Code::kNotFound means that no CPU has such an event, and
/// Code::kUnimplemented that only others do.
StatusOr<perf_event_attr> encode_counter(const std::string& name);

/// Those of this machine.
std::vector<std::string> counter_names();

}  // namespace iolens
