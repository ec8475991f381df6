// One event's flame graph and tables, as the page's script takes them.
#pragma once

#include "cli/render/columns.h"
#include "cli/render/json_parts.h"
#include "lib/query/report.h"

namespace iolens {

struct FlameBaseline {
    const Profile& profile;
    ReportSpec spec;
};

StatusOr<Json> flame_json(const Profile& profile, ReportSpec spec,
                          const std::optional<FlameBaseline>& baseline);

/// "comm=db, with frames that match ext4", or empty.
std::string describe_filter(const ReportSpec& spec);

}  // namespace iolens
