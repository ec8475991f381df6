// `report`, and `watch`, which is a report for each interval.
#include <unistd.h>

#include "cli/commands/io.h"
#include "cli/render/csv.h"
#include "cli/render/json.h"
#include "cli/render/report_text.h"

namespace iolens {
namespace {

StatusOr<Report> report_of(const Arguments& arguments, const Profile& profile) {
    ReportSpec spec = report_for(arguments, profile);
    if (arguments.format != Format::kText) spec.call_graph.mode = CallGraphOptions::Mode::kNone;
    return make_report(profile, spec);
}

TextStyle style_of(const Arguments& arguments) {
    const char* no_colour = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    const bool colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && terminal &&
                        std::string_view(terminal) != "dumb";
    return {arguments.show_samples, arguments.separator, colour};
}

}  // namespace

Status run_report(const Arguments& arguments) {
    if (arguments.tui) return run_browser(arguments, false);
    ASSIGN_OR_RETURN(Profile loaded, load_profile(arguments, arguments.report.selection()));
    // Never freed: taking a million stacks apart takes as long as reporting on them.
    static const Profile* const profile = new Profile(std::move(loaded));
    ASSIGN_OR_RETURN(const Report report, report_of(arguments, *profile));
    return show(
        arguments, [&](Output& out) { write_report(report, style_of(arguments), out); },
        [&] { return report_json(report); }, "rows");
}

Status run_watch(const Arguments& arguments) {
    bool has_header = false;
    const auto print_update = [&](const Profile& update) -> Status {
        // An interval from before a restart may be without the event.
        const std::string& event = arguments.report.event;
        if (update.tables.empty() || (!event.empty() && !update.find(event))) return {};
        ASSIGN_OR_RETURN(const Report report, report_of(arguments, update));
        if (arguments.format == Format::kText)
            return print([&](Output& out) { write_report(report, style_of(arguments), out); });
        if (arguments.format == Format::kJson) return print(report_json(report));
        return report.rows.empty() ? Status()
                                   : print(csv_of(report_json(report), "rows",
                                                  !std::exchange(has_header, true), "end"));
    };
    if (arguments.asks_fleet()) {
        ASSIGN_OR_RETURN(const Fleet fleet, Fleet::create(arguments.fleet));
        return fleet.watch(arguments.report.selection(), note, print_update);
    }
    ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
    return hosts.watch({arguments.report.selection(), arguments.period}, print_update);
}

}  // namespace iolens
