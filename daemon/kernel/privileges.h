#pragma once

#include "lib/base/status.h"

namespace iolens {

/// `capability` is a CAP_ constant.
bool has_capability(int capability);

/// Fails, naming what is missing, unless this process may load tracing programs.
Status check_privileges();

}  // namespace iolens
