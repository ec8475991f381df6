// `report`, and `watch`, which is a report for each interval.
#include "cli/commands/io.h"
#include "cli/render/json.h"
#include "cli/render/report_text.h"

namespace iolens {
namespace {

Status print_report(const Arguments& arguments, const Profile& profile) {
    ReportSpec spec = arguments.report;
    if (arguments.format == Format::kJson) spec.call_graph.mode = CallGraphOptions::Mode::kNone;
    ASSIGN_OR_RETURN(const Report report, make_report(profile, spec));
    return print(arguments.format == Format::kJson ? report_json(report) : report_text(report));
}

}  // namespace

Status run_report(const Arguments& arguments) {
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, arguments.report.selection()));
    return print_report(arguments, profile);
}

Status run_watch(const Arguments& arguments) {
    return DaemonClient(daemon_address(arguments))
        .watch(arguments.report.selection(),
               [&](const Profile& interval) { return print_report(arguments, interval); });
}

}  // namespace iolens
