// Tasks that a kernel's log or /proc listed, grouped by what they wait for.
#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

/// A finding for each place that tasks are blocked in, the fullest first. It names a culprit only
/// where the kernel did.
StatusOr<Diagnosis> diagnose_logged_tasks(const Profile& profile,
                                          const std::vector<Condition>& where);

}  // namespace iolens
