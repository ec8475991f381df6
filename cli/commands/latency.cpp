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
    Heatmap heatmap;
    RETURN_IF_ERROR(DaemonClient(daemon_address(arguments))
                        .query_steps(spec.selection(), arguments.range, kHeatmapColumns,
                                     [&](const Profile& step) { return heatmap.add(step, spec); }));
    return print(arguments.format == Format::kJson ? heatmap_json(heatmap) : heatmap_text(heatmap));
}

}  // namespace

Status run_latency(const Arguments& arguments) {
    if (arguments.heatmap) return draw_heatmap(arguments);
    const std::vector<Condition>& where = arguments.report.where;
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, {latency_events(), where}));
    ASSIGN_OR_RETURN(const LatencyView view, make_latency_view(profile, where));
    return print(arguments.format == Format::kJson ? latency_json(view) : latency_text(view));
}

}  // namespace iolens
