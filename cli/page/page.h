// The incident report: one HTML file that needs nothing else.
#pragma once

#include "cli/page/flame.h"
#include "lib/diagnose/diagnose.h"
#include "lib/query/files.h"
#include "lib/query/latency.h"
#include "lib/query/slow.h"
#include "lib/query/time_chart.h"

namespace iolens {

struct NamedHeatmap {
    std::string name;  // its event and device
    Heatmap heatmap;
};

/// A section is absent where the source cannot have it, and a failure is shown in its place.
template <typename T>
using Section = std::optional<StatusOr<T>>;

struct Page {
    const Profile& profile;
    ReportSpec spec;
    bool of_file = false;
    std::string file_names;  // lines that start with "# "
    Section<Diagnosis> diagnosis;
    Section<TimeChart> timeline;
    std::vector<NamedHeatmap> heatmaps;
    Section<SlowView> slow;
    Section<FileView> files;
    std::vector<std::string> events;  // that get a flame graph; the first must be possible
    std::optional<FlameBaseline> baseline;
};

StatusOr<std::string> html_page(const Page& page);

}  // namespace iolens
