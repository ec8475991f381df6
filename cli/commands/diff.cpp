#include "cli/commands/commands.h"
#include "cli/render/diff_text.h"
#include "cli/render/json.h"
#include "cli/shared/comparison.h"
#include "cli/shared/report_options.h"

namespace iolens {
namespace {

const std::vector<std::string> kDeviceKeys = {"device"_label, "op"_label};

/// The requests that went with a side's event: of its devices, if it is about devices.
std::optional<double> count_ios(const Comparison::Side& side, const Report& report) {
    ReportSpec spec = ReportSpec::flat(
        "block"_table,
        conditions_on_hosts(side.source, side.spec.where).value_or(std::vector<Condition>()),
        {"host"_label});
    for (const Condition& condition : report.spec.where)
        if (report.table.labels.contains("device"_label) &&
            (condition.label == "device"_label || condition.label == "op"_label))
            spec.where.push_back(condition);
    if (report.coverage.spans.empty()) return std::nullopt;
    // The interval that was open may have closed since, and would then cover more.
    if (report.table.name == "block"_table && report.exact() && report.total.count &&
        spec.where.size() == report.spec.where.size())
        return static_cast<double>(report.total.count);

    ProfileSource again = side.source;
    ask_for_the_same_time(report.coverage, again);
    const StatusOr<Profile> asked =
        again.input.empty() ? load_profile(again, spec.selection()) : absl::NotFoundError("");
    const StatusOr<Report> block = make_report(asked.ok() ? *asked : side.profile, spec);
    if (!block.ok() || block->total.count == 0) return std::nullopt;
    return static_cast<double>(block->total.count) *
           absl::FDivDuration(report.duration(), block->duration());
}

StatusOr<DiffSide> make_side(const Comparison::Side& side, const std::vector<std::string>& keys) {
    ReportSpec spec = side.spec.without_graphs();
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

class DiffCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        flags.add("FILE", "", "The baseline, and what to compare with it", files_).takes(0, 2);
        flags.parsed("-c,--compute", "delta-abs|delta|ratio|per-second|per-io",
                     "How to compare; also wdiff:W1,W2", DiffMethod::parse, method_);
        report_.declare_rows(flags, "-C,--comms");
        baseline_.declare(flags);
        printing_.declare(flags);
    }

    Status run() override {
        if (!files_.empty()) {
            if (!baseline_.input.empty() || (files_.size() == 2 && !source_.input.empty()))
                return error(Code::kInvalidArgument,
                             "there are more than two profiles: name files either as arguments, or "
                             "with --baseline and -i");
            baseline_.input = files_.front();
            if (files_.size() == 2) source_.input = files_.back();
        }
        // A sleep's innermost frames depend on whether it has ended.
        if (!report_.keys_given && report_.spec.event == "wall"_table)
            report_.spec.keys = default_keys("wall"_table, ReportSpec().keys);
        Selection selection = report_.spec.selection();
        if (report_.spec.event.starts_with("block"_table))
            selection.keys.insert(selection.keys.end(), kDeviceKeys.begin(), kDeviceKeys.end());
        ASSIGN_OR_RETURN(const Comparison both,
                         load_comparison(source_, report_.spec, baseline_, selection));
        std::vector<std::string> keys = report_.spec.keys;
        for (const Comparison::Side* side : {&both.baseline, &both.other})
            if (!report_.keys_given) keys = keys_with_values(side->profile, side->spec.event, keys);

        StatusOr<DiffSide> baseline = make_side(both.baseline, keys);
        RETURN_IF_ERROR(in_context("the baseline", baseline.status()));
        ASSIGN_OR_RETURN(DiffSide other, make_side(both.other, keys));
        ASSIGN_OR_RETURN(const Diff diff,
                         make_diff(*std::move(baseline), std::move(other), method_));
        return printing_.show([&](Output& out) { out += diff_text(diff); },
                              [&] { return diff_json(diff); }, "rows");
    }

  private:
    ProfileSource source_;
    std::vector<std::string> files_;
    DiffMethod method_;
    ReportOptions report_{{.keys = {"dso"_label, "symbol"_label}}};
    BaselineOptions baseline_;
    Printing printing_;
};

}  // namespace

const CommandSpec kDiffCommand{
    "diff", "Compare two times, hosts or files; by default a time with the one before it",
    "  iolens diff -e cpu --since 10m -c per-io\n"
    "  iolens diff -e lock --sort lock --since 1h --baseline-since 25h --baseline-until 24h\n"
    "  iolens diff -e offcpu --host db1:7400 --baseline-host db2:7400\n"
    "  iolens diff mailing-list.txt today.iolens",
    make_command<DiffCommand>};

}  // namespace iolens
