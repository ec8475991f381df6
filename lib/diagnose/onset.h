// When a finding began, and whether it goes on.
#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

/// The rows that date_findings() needs: a selection for each table, which may be none.
std::vector<Selection> traces_of(const std::vector<Finding>& findings);

/// Of those that have no date yet. `steps` are in order of time, and may start before `range`.
void date_findings(std::span<const Profile> steps, Span range, std::vector<Finding>& findings);

}  // namespace iolens
