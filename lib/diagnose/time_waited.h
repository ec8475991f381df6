// The threads' waits in a few broad kinds, for the head of an explanation.
#pragma once

#include "lib/diagnose/scene.h"

namespace iolens {

/// Nanoseconds a second, of programs' threads. Empty if no event tells.
TimeSpent time_waited(const Scene& scene);

}  // namespace iolens
