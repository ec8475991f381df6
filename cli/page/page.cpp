#include "cli/page/page.h"

#include <absl/strings/str_replace.h>

#include "cli/render/explain_text.h"
#include "cli/render/files_text.h"
#include "cli/render/phrases.h"
#include "cli/render/time_chart_text.h"
#include "lib/base/json.h"

namespace iolens {
namespace {

constexpr std::string_view kTemplate =
#include "page.html.inc"
    ;

constexpr size_t kFilesListed = 15;
constexpr size_t kDirectoriesListed = 8;

/// Null, or with a "failure", or else what `describe` makes of it.
template <typename T>
Json section_json(const Section<T>& section, const auto& describe) {
    if (!section) return nullptr;
    if (!section->ok()) return {{"failure", printable(message(section->status()))}};
    return describe(**section);
}

Json findings_json(const Diagnosis& diagnosis, bool of_file) {
    Json out{{"notes", diagnosis_notes(diagnosis, of_file)},
             {"verdict", diagnosis.findings.empty() ? verdict_text(diagnosis, of_file) : ""},
             {"findings", Json::array()},
             {"healthy", Json::array()},
             {"tables", Json::array()}};
    for (const Finding& finding : diagnosis.findings) {
        Json lines = Json::array();
        for (const auto& [title, text] : finding_lines(finding))
            lines.push_back(Json::array({title, text}));
        out["findings"].push_back({{"title", finding_title(diagnosis, finding)}, {"lines", lines}});
    }
    for (const std::string& wait : diagnosis.healthy) out["healthy"].push_back(printable(wait));
    for (const Columns& table : overview_tables(diagnosis))
        out["tables"].push_back({{"cells", table.cells()}});
    return out;
}

/// With the seconds of it that were measured.
Json column_json(Span span, const Coverage& coverage) {
    return {{"start", absl::ToUnixMillis(span.start)},
            {"end", absl::ToUnixMillis(span.end)},
            {"seconds", absl::ToDoubleSeconds(measured_in(coverage, span))}};
}

Json timeline_json(const TimeChart& chart) {
    Json columns = Json::array();
    for (const TimeChart::Column& column : chart.columns) {
        Json values = Json::array();
        for (const auto& [name, sum] : column.values)
            values.push_back(Json::array({printable(name), sum}));
        columns.emplace_back(column_json(column.span, chart.coverage))["values"] = values;
    }
    return {{"event", printable(chart.event)},
            {"unit", printable(chart.unit)},
            {"key", fmt::to_string(fmt::join(chart.keys, " and "))},
            {"notes", chart.losses.empty() ? "" : "Losses: " + describe_losses(chart.losses)},
            {"columns", columns}};
}

/// Counts are by the power of two, of nanoseconds, at which they start.
Json heat_json(const NamedHeatmap& named) {
    Json columns = Json::array();
    for (const Heatmap::Column& column : named.heatmap.columns) {
        std::map<int, uint64_t> counts;
        for (const auto& [bucket, count] : column.latency.buckets())
            counts[static_cast<int>(std::bit_width(Histogram::lower_bound(bucket) | 1)) - 1] +=
                count;
        columns.emplace_back(column_json(column.span, named.heatmap.coverage))
            .update({{"counts", counts}, {"stuck", column.stuck}});
    }
    return {{"name", printable(named.name)}, {"columns", columns}};
}

/// Those of a view's notes that the top of the page does not have.
std::string own_notes(const std::string& notes, const Coverage& coverage) {
    return notes.substr(describe_coverage(coverage).size());
}

Json slow_section(const SlowView& view) {
    return {{"notes", own_notes(slow_notes(view), view.coverage)},
            {"tables", Json::array({{{"cells", slow_columns(view).cells()}}})}};
}

Json files_section(const FileView& view) {
    Json tables = Json::array();
    tables.push_back(
        {{"cells", file_columns(view.files, "File", kFilesListed, view.coverage).cells()}});
    if (!view.directories.empty())
        tables.push_back({{"cells", file_columns(view.directories, "Directory", kDirectoriesListed,
                                                 view.coverage)
                                        .cells()}});
    return {{"notes", own_notes(file_notes(view), view.coverage)}, {"tables", tables}};
}

StatusOr<Json> flames_json(const Page& page) {
    Json flames = Json::array();
    for (const std::string& event : page.events) {
        ReportSpec spec = page.spec;
        spec.event = event;
        std::optional<FlameBaseline> baseline = page.baseline;
        if (baseline && !flames.empty()) baseline->spec.event = event;
        StatusOr<Json> flame = flame_json(page.profile, spec, baseline);
        if (flames.empty()) RETURN_IF_ERROR(flame.status());
        if (flame.ok() && (flames.empty() || (*flame)["nodes"].size() > 1))
            flames.push_back(*std::move(flame));
    }
    return flames;
}

Json header_json(const Page& page) {
    const Coverage& coverage = page.profile.coverage;
    const Names hosts = coverage.host_names();
    const Time end = coverage.spans.empty() ? wall_time() : coverage.extent().end;
    std::string about = page.file_names + describe_coverage(coverage);
    if (page.baseline) {
        about += absl::StrReplaceAll(describe_coverage(page.baseline->profile.coverage),
                                     {{"# ", "# Baseline "}});
        if (page.baseline->spec.where != page.spec.where)
            about +=
                "# The baseline has only: " + describe_filter({.where = page.baseline->spec.where});
    }
    ReportSpec of_stacks = page.spec;
    of_stacks.where.clear();
    return {{"subject", hosts.size() > 1 ? plural(hosts.size(), "host")
                        : hosts.empty()  ? ""
                                         : printable(*hosts.begin())},
            {"about", about},
            {"where", describe_filter({.where = page.spec.where})},
            {"stacks", describe_filter(of_stacks)},
            {"zone", local_zone().At(end).zone_abbr},
            {"offset", local_zone().At(end).offset}};
}

}  // namespace

StatusOr<std::string> html_page(const Page& page) {
    Json data = header_json(page);
    ASSIGN_OR_RETURN(data["flames"], flames_json(page));
    data["findings"] = section_json(
        page.diagnosis, [&](const Diagnosis& one) { return findings_json(one, page.of_file); });
    data["timeline"] = section_json(page.timeline, timeline_json);
    data["slow"] = section_json(page.slow, slow_section);
    data["files"] = section_json(page.files, files_section);
    data["heatmaps"] = Json::array();
    for (const NamedHeatmap& heatmap : page.heatmaps)
        data["heatmaps"].push_back(heat_json(heatmap));
    // Without a '<', no name can end the element that holds it.
    return absl::StrReplaceAll(std::string(kTemplate),
                               {{"$DATA", absl::StrReplaceAll(to_line(data), {{"<", "\\u003c"}})}});
}

}  // namespace iolens
