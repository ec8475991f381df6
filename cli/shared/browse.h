// The terminal's browser, for `top` and `report --tui`.
#pragma once

#include "cli/shared/profile_source.h"
#include "cli/shared/report_options.h"

namespace iolens {

Status browse(const ProfileSource& source, const ReportOptions& report, bool live);

}  // namespace iolens
