#include <unistd.h>

#include "cli/commands/comparison.h"
#include "cli/render/html.h"
#include "lib/base/file.h"
#include "lib/formats/formats.h"

namespace iolens {
namespace {

constexpr uint32_t kHeatmapSteps = 200;

/// Of the event if it is timed, and else of block I/O. A file has one column.
std::optional<Heatmap> heatmap_for(const Arguments& arguments, const Profile& profile) {
    for (const std::string& event : {arguments.report.event, std::string("block")}) {
        ReportSpec spec = ReportSpec::flat(event, arguments.report.where, {"host"});
        Heatmap single;
        if (event.empty() || !single.add(profile, spec).ok() || single.columns.empty()) continue;
        StatusOr<Heatmap> heatmap =
            arguments.input.empty() ? load_heatmap(arguments, spec, kHeatmapSteps) : single;
        return heatmap.ok() ? *std::move(heatmap) : single;
    }
    return std::nullopt;
}

StatusOr<std::string> make_page(const Arguments& arguments) {
    Selection selection{.where = arguments.report.where};
    if (!arguments.report.event.empty())
        selection.events = {arguments.report.event, "block", "lock"};
    Comparison both{{arguments}, {arguments}};
    if (has_baseline(arguments)) {
        ASSIGN_OR_RETURN(both, load_comparison(arguments, selection));
    } else {
        ASSIGN_OR_RETURN(both.other.profile, load_profile(arguments, selection));
    }
    const Profile& profile = both.other.profile;
    return html_page({profile, has_baseline(arguments) ? &both.baseline.profile : nullptr,
                      report_for(both.other.arguments, profile),
                      both.baseline.arguments.report.event,
                      heatmap_for(both.other.arguments, profile)});
}

StatusOr<std::string> make_file(const Arguments& arguments) {
    if (arguments.export_format == "html") return make_page(arguments);
    if (has_baseline(arguments))
        return error(Code::kInvalidArgument, "only --format html can show a baseline");
    ReportSpec spec = arguments.report;
    spec.keys = {"symbol"};
    Selection selection = spec.selection();
    if (arguments.asks_fleet())
        selection.keys.emplace_back("comm");  // which a fleet would merge away
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, selection));
    ASSIGN_OR_RETURN(const Samples samples, select_samples(profile, spec));
    return arguments.export_format == "pprof" ? write_pprof(samples) : write_folded(samples);
}

}  // namespace

Status run_export(const Arguments& arguments) {
    if (arguments.output.empty() || arguments.output == "-") {
        if (arguments.export_format == "pprof" && isatty(STDOUT_FILENO))
            return error(Code::kInvalidArgument, "pprof is binary: name a file with -o");
        ASSIGN_OR_RETURN(const std::string bytes, make_file(arguments));
        return print(bytes);
    }
    for (const std::string& input : {arguments.input, arguments.baseline.input})
        if (std::error_code absent; std::filesystem::equivalent(input, arguments.output, absent))
            return error(Code::kInvalidArgument, "-o would replace {}, which is being read", input);
    ASSIGN_OR_RETURN(OutputFile file, OutputFile::create(arguments.output));
    ASSIGN_OR_RETURN(const std::string bytes, make_file(arguments));
    return file.commit(bytes);
}

}  // namespace iolens
