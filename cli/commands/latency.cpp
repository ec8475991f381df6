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
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    Heatmap heatmap;
    std::mutex mutex;
    RETURN_IF_ERROR(hosts.ask_each([&](const DaemonClient& client, size_t) {
        return client.query(spec.selection(), range, kHeatmapColumns, [&](const Profile& step) {
            const std::scoped_lock lock(mutex);
            return heatmap.add(step, spec);
        });
    }));
    heatmap.coverage.unanswered = hosts.unanswered();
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
