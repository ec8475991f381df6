#pragma once

#include "lib/fleet/fleet_query.h"

namespace iolens {

namespace v1 {
class DaemonStatus;
}

std::string fleet_text(const std::vector<FleetHost>& hosts);
std::string status_text(const v1::DaemonStatus& status);

}  // namespace iolens
