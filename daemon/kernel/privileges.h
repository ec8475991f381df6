#pragma once

#include "lib/base/status.h"

namespace iolens {

/// `capability` is a CAP_ constant.
bool has_capability(int capability);

/// Fails, naming what is missing, unless this process may load tracing programs.
Status check_privileges();

/// To the hard limit. Every CPU takes four descriptors, and the usual soft limit is 1,024.
void raise_descriptor_limit();

}  // namespace iolens
