#include "cli/shared/report_options.h"

#include <unistd.h>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/query/samples.h"

namespace iolens {
namespace {

bool wants_colour() {
    const char* no_colour = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && terminal &&
           std::string_view(terminal) != "dumb";
}

}  // namespace

StatusOr<std::vector<std::string>> parse_keys(const std::string& text) {
    std::vector<std::string> keys = absl::StrSplit(text, ',', absl::SkipWhitespace());
    for (std::string& key : keys) {
        ASSIGN_OR_RETURN(key, parse_key(key));
    }
    if (keys.empty()) return error(Code::kInvalidArgument, "needs a key, such as comm or symbol");
    return keys;
}

void declare_where(Flags& flags, std::vector<Condition>& where) {
    flags.parsed("--where", "LABEL=VALUE", "Only these rows; may be repeated", parse_condition,
                 where);
}

void declare_call_graph(Flags& flags, CallGraphOptions& options) {
    flags
        .parsed("-g,--call-graph", "MODE,PERCENT,ORDER",
                "graph, fractal, flat, folded or none; the least branch (0.5); caller or callee",
                parse_call_graph, options)
        .takes(0, 1);
}

void ReportOptions::declare_samples(Flags& flags, const std::string& comms_flag) {
    flags.add("-e,--event", "EVENT", "The event; by default the first that was measured",
              spec.event);
    declare_where(flags, spec.where);
    flags
        .add("--focus", "REGEX", "Only stacks with a symbol or shared object that matches",
             spec.focus)
        .checked_by(check_pattern);
    flags.add("--ignore", "REGEX", "No stacks with one that does", spec.ignore)
        .checked_by(check_pattern);
    const auto only = [&](const std::string& names, LabelName label, const std::string& help) {
        const auto take = [this, label](const std::string& value) {
            spec.only.push_back({label, value});
            return Status();
        };
        flags.each(names, "A,B", help, take).split_at_commas();
    };
    only(comms_flag, "comm"_label, "Only these commands' samples");
    only("-d,--dsos", "dso"_label, "Only samples that end in these shared objects");
    only("-S,--symbols", "symbol"_label, "Only samples that end in these functions");
    only("--pid", "pid"_label, "Only these processes' samples");
    flags
        .add("--max-stack", "N", "Only so many frames of each stack, from the leaf", spec.max_stack)
        .from_to(1, INT32_MAX);
}

void ReportOptions::declare_rows(Flags& flags, const std::string& comms_flag) {
    flags.each("-s,--sort", "KEY,KEY",
               fmt::format("Group by labels, time, dso, symbol or layer; by default {}",
                           fmt::join(spec.keys, ",")),
               [this](const std::string& text) -> Status {
                   ASSIGN_OR_RETURN(spec.keys, parse_keys(text));
                   keys_given = true;
                   return {};
               });
    const auto take_percentage = [this](const std::string& kind) {
        spec.relative = kind == "relative";
        return Status();
    };
    flags
        .each("--percentage", "absolute|relative",
              "Of all samples (default), or of those that --comms and the like leave",
              take_percentage)
        .one_of({"absolute", "relative"});
    declare_samples(flags, comms_flag);
}

void ReportOptions::declare_tree(Flags& flags) {
    flags.toggle("--children,!--no-children", "Add callees' cost to their callers (default)",
                 spec.children);
    declare_rows(flags);
    declare_call_graph(flags, spec.call_graph);
    // After -g, so that it has the last word, as in perf.
    const auto take_limit = [this](const std::string& text) {
        if (!absl::SimpleAtod(text, &spec.percent_limit))
            return error(Code::kInvalidArgument, "'{}' is not a number", text);
        spec.call_graph.threshold_percent = spec.percent_limit;
        return Status();
    };
    flags
        .each("--percent-limit", "PERCENT", "Leave out rows and branches under this share",
              take_limit)
        .from_to(0.0, 100.0);
}

Selection ReportOptions::selection() const {
    ReportSpec suited = spec;
    if (!keys_given) suited.keys = default_keys(spec.event, spec.keys);
    Selection selection = suited.selection();
    if (suited.keys != spec.keys) selection.keys.emplace_back("symbol"_label);  // for the graphs
    return selection;
}

ReportSpec ReportOptions::spec_for(const Profile& profile) const {
    ReportSpec suited = spec;
    if (!keys_given) suited.keys = keys_with_values(profile, spec.event, spec.keys);
    return suited;
}

void ReportLook::declare(Flags& flags) {
    style.colour = wants_colour();
    flags.toggle("-n,--show-nr-samples", "Add a column of samples", style.samples);
    flags.add("-t,--field-separator", "SEP", "Put this between columns, and pad none",
              style.separator);
    flags.accept("--stdio", "Plain text, which is the default");
    printing.declare(flags);
}

StatusOr<Report> ReportLook::make(const ReportOptions& options, const Profile& profile) const {
    ReportSpec spec = options.spec_for(profile);
    if (printing.format != Format::kText) spec.call_graph.mode = CallGraphOptions::Mode::kNone;
    return make_report(profile, spec);
}

Writer ReportLook::text_of(const Report& report) const {
    return [this, &report](Output& out) { write_report(report, style, out); };
}

}  // namespace iolens
