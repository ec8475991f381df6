#include <mutex>

#include "cli/commands/io.h"
#include "cli/render/json.h"
#include "cli/render/latency_text.h"

namespace iolens {
namespace {

Status draw_heatmap(const Arguments& arguments) {
    if (!arguments.input.empty())
        return error(Code::kInvalidArgument,
                     "a recording is one profile, with no time axis: --heatmap needs a daemon");
    ReportSpec spec = arguments.report;
    if (spec.event.empty()) spec.event = "block";
    spec.keys = {"host"};
    if (arguments.format == Format::kCsv)
        return error(Code::kInvalidArgument, "a heat map is text or json");
    ASSIGN_OR_RETURN(const Heatmap heatmap, load_heatmap(arguments, spec, kHeatmapColumns));
    return print(arguments.format == Format::kJson ? heatmap_json(heatmap) : heatmap_text(heatmap));
}

}  // namespace

Status run_latency(const Arguments& arguments) {
    if (arguments.heatmap) return draw_heatmap(arguments);
    const std::vector<Condition>& where = arguments.report.where;
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, {latency_events(), where}));
    ASSIGN_OR_RETURN(const LatencyView view, make_latency_view(profile, where));
    return show(
        arguments, [&](Output& out) { out += latency_text(view); },
        [&] { return latency_json(view); }, "devices");
}

}  // namespace iolens
