#pragma once

#include "cli/render/columns.h"
#include "lib/alerts/alert.h"

namespace iolens {

/// Those that are firing first, and then the latest.
void sort_alerts(std::vector<Alert>& alerts);
Columns alert_columns(const std::vector<Alert>& alerts, bool with_summaries = true);

/// With its evidence.
std::string alert_text(const Alert& alert);

std::string alerts_text(const std::vector<Alert>& alerts, bool replayed, bool in_full);

}  // namespace iolens
