#pragma once

#include "lib/query/diff.h"
#include "lib/query/latency.h"

namespace iolens {

struct Page {
    const Profile& profile;
    const Profile* baseline = nullptr;  // colours the flame graph
    ReportSpec spec;
    std::string baseline_event;
    std::optional<Heatmap> heatmap;
};

/// One file that needs nothing else: a flame graph, the heat map and the top tables.
StatusOr<std::string> html_page(const Page& page);

}  // namespace iolens
