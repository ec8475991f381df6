#include "cli/commands/comparison.h"
#include "cli/render/diff_text.h"
#include "cli/render/json.h"

namespace iolens {
namespace {

const std::vector<std::string> kDeviceKeys = {"device", "op"};

/// The requests that went with a side's event: of its devices, if it is about devices.
std::optional<double> count_ios(const Comparison::Side& side, const Report& report) {
    ReportSpec spec = ReportSpec::flat(
        "block", conditions_on_hosts(side.arguments).value_or(std::vector<Condition>()), {"host"});
    for (const Condition& condition : report.spec.where)
        if (report.table.labels.contains("device") &&
            (condition.label == "device" || condition.label == "op"))
            spec.where.push_back(condition);
    if (report.coverage.spans.empty()) return std::nullopt;

    // The same intervals again, now that "the last five minutes" has moved on.
    Arguments again = side.arguments;
    again.since = format_rfc3339(report.coverage.extent().inside().start);
    again.until = format_rfc3339(report.coverage.extent().inside().end);
    const StatusOr<Profile> asked =
        again.input.empty() ? load_profile(again, spec.selection()) : absl::NotFoundError("");
    const StatusOr<Report> block = make_report(asked.ok() ? *asked : side.profile, spec);
    if (!block.ok() || block->total.count == 0) return std::nullopt;
    return static_cast<double>(block->total.count) *
           absl::FDivDuration(report.duration(), block->duration());
}

StatusOr<DiffSide> make_side(const Comparison::Side& side, const std::vector<std::string>& keys) {
    ReportSpec spec = side.arguments.report.without_graphs();
    spec.keys = keys;
    ASSIGN_OR_RETURN(Report report, make_report(side.profile, spec));
    const std::optional<double> ios = count_ios(side, report);
    DiffSide result{std::move(report), ios};
    spec.keys = kDeviceKeys;
    spec.relative = true;
    if (StatusOr<Report> devices = make_report(side.profile, spec); devices.ok())
        result.devices = *std::move(devices);
    return result;
}

}  // namespace

Status run_diff(const Arguments& given) {
    Arguments arguments = given;
    if (!arguments.files.empty()) {
        if (!arguments.baseline.input.empty() ||
            (arguments.files.size() == 2 && !arguments.input.empty()))
            return error(Code::kInvalidArgument,
                         "there are more than two profiles: name files either as arguments, or "
                         "with --baseline and -i");
        arguments.baseline.input = arguments.files.front();
        if (arguments.files.size() == 2) arguments.input = arguments.files.back();
    }
    if (!arguments.keys_given) arguments.report.keys = {"dso", "symbol"};
    Selection selection = arguments.report.selection();
    if (arguments.report.event.starts_with("block"))
        selection.keys.insert(selection.keys.end(), kDeviceKeys.begin(), kDeviceKeys.end());
    ASSIGN_OR_RETURN(const Comparison both, load_comparison(arguments, selection));
    std::vector<std::string> keys = arguments.report.keys;
    for (const Comparison::Side* side : {&both.baseline, &both.other})
        if (!arguments.keys_given)
            keys = keys_with_values(side->profile, side->arguments.report.event, keys);

    StatusOr<DiffSide> baseline = make_side(both.baseline, keys);
    RETURN_IF_ERROR(in_context("the baseline", baseline.status()));
    ASSIGN_OR_RETURN(DiffSide other, make_side(both.other, keys));
    ASSIGN_OR_RETURN(const Diff diff,
                     make_diff(*std::move(baseline), std::move(other), arguments.method));
    return show(
        arguments, [&](Output& out) { out += diff_text(diff); }, [&] { return diff_json(diff); },
        "rows");
}

}  // namespace iolens
