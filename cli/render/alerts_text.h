#pragma once

#include "lib/alerts/alert.h"

namespace iolens {

/// With its evidence.
std::string alert_text(const Alert& alert);

std::string alerts_text(const std::vector<Alert>& alerts, bool replayed);

}  // namespace iolens
