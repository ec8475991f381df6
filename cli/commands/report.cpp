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
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    return hosts.watch({arguments.report.selection(), arguments.period},
                       [&](const Profile& update) {
                           // An interval from before a restart may be without the event.
                           const std::string& event = arguments.report.event;
                           return update.tables.empty() || (!event.empty() && !update.find(event))
                                      ? Status()
                                      : print_report(arguments, update);
                       });
}

}  // namespace iolens
