// The findings of `explain`, and of the page.
#pragma once

#include "cli/shared/comparison.h"
#include "lib/diagnose/diagnose.h"

namespace iolens {

/// Of `now`, which came from `source`. It fetches the baselines, and dates the findings.
StatusOr<Diagnosis> explain(const ProfileSource& source, std::span<const Profile> now,
                            const std::vector<Condition>& where, const BaselineOptions& baseline);

}  // namespace iolens
