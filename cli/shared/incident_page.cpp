#include "cli/shared/incident_page.h"

#include "cli/page/page.h"
#include "cli/shared/explanation.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"
#include "lib/profile/slowest.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

constexpr uint32_t kPageSteps = 120;
constexpr size_t kMostDevices = 16;
constexpr size_t kMostGraphs = 8;

/// The one that is asked for alone, or else the first and then those that tell most.
std::vector<std::string> events_to_draw(const Comparison::Side& side, bool is_chosen) {
    const Profile& profile = side.profile;
    std::vector<std::string> events = {side.spec.event};
    if (is_chosen || profile.tables.empty()) return events;
    if (events[0].empty()) events[0] = profile.tables.front().name;
    std::vector<std::string> others = {"cpu"_table, "wall"_table, "offcpu"_table, "block"_table,
                                       "lock"_table};
    if (profile.coverage.hosts.empty()) {
        others.clear();
        for (const Table& table : profile.tables) others.push_back(table.name);
    }
    for (const std::string& event : others)
        if (event != events[0] && profile.find(event) && events.size() < kMostGraphs)
            events.push_back(event);
    return events;
}

bool is_of_devices(const std::string& event) {
    const schema::Table* declared = find_declared(schema::kTables, event);
    return declared && declared->of_devices;
}

/// All together, and then each of the busiest devices.
void add_heatmaps(const Profile& whole, std::span<const Profile> steps, const ReportSpec& spec,
                  std::vector<NamedHeatmap>& heatmaps) {
    const auto add = [&](const std::string& name, const ReportSpec& chosen) {
        Heatmap heatmap;
        for (const Profile& step : steps)
            if (!heatmap.add(step, chosen).ok()) return;
        if (!heatmap.columns.empty()) heatmaps.push_back({name, std::move(heatmap)});
    };
    const StatusOr<Report> devices =
        make_report(whole, ReportSpec::flat(spec.event, spec.where, {"device"_label}));
    if (!devices.ok() || !is_of_devices(spec.event)) return add(spec.event, spec);
    if (devices->rows.size() != 1) add(spec.event + ", all devices", spec);
    for (const ReportRow& device : devices->rows | std::views::take(kMostDevices)) {
        ReportSpec one = spec;
        std::erase_if(one.where,
                      [](const Condition& condition) { return condition.label == "device"_label; });
        one.where.push_back({"device"_label, device.keys[0]});
        add(fmt::format("{}, {}", spec.event, device.keys[0]), one);
    }
}

/// Of the event if it is timed, and of block I/O. A file has one column.
std::vector<NamedHeatmap> heatmaps_of(const Comparison::Side& side, const ProfileSource& source) {
    std::vector<NamedHeatmap> heatmaps;
    for (const std::string& event : std::set<std::string>{side.spec.event, "block"_table}) {
        const ReportSpec spec = ReportSpec::flat(event, side.spec.where, {"host"_label});
        Heatmap single;
        if (event.empty() || !single.add(side.profile, spec).ok() || single.columns.empty())
            continue;
        Selection selection = spec.selection();
        if (is_of_devices(event)) selection.keys.emplace_back("device"_label);
        const auto steps = source.input.empty() ? load_steps(source, selection, kPageSteps)
                                                : absl::NotFoundError("");
        add_heatmaps(side.profile, steps.ok() ? std::span(*steps) : std::span(&side.profile, 1),
                     spec, heatmaps);
    }
    return heatmaps;
}

/// Of the threads' time, or else of the first graph's event.
StatusOr<TimeChart> timeline_of(const ProfileSource& source, const std::vector<Condition>& where,
                                const std::string& otherwise) {
    StatusOr<TimeChart> chart;
    for (const std::string& event : {std::string("wall"_table), otherwise}) {
        const ReportSpec spec = ReportSpec::flat(event, where, chart_keys(event));
        const auto steps = load_steps(source, spec.selection(), kPageSteps);
        chart = steps.ok() ? make_time_chart(*steps, spec) : steps.status();
        if (chart.ok()) break;
    }
    return chart;
}

/// These need every event, and rows that the conditions leave out: a culprit can be anyone.
void add_causes(const ProfileSource& source, std::span<const Profile> hosts,
                const BaselineOptions& baseline, Page& page) {
    const std::vector<Condition>& where = page.spec.where;
    page.diagnosis = explain(source, hosts, where,
                             {.input = baseline.input == "-" ? "" : baseline.input,
                              .since = baseline.since,
                              .until = baseline.until});
    if (page.profile.coverage.hosts.empty()) return;
    Profile merged;
    const Profile& whole = merge_all(hosts, merged);
    page.slow = make_slow_view(whole, slow_events(), where, kSlowestKept);
    page.files = make_file_view(whole, where);
}

/// A finding is about a wait, which a graph of CPU time does not show.
void lead_with_waits(Page& page) {
    const auto waits = std::ranges::find(page.events, "wall"_table);
    if (page.diagnosis && page.diagnosis->ok() && !(*page.diagnosis)->findings.empty() &&
        waits != page.events.end() &&
        check_keys(page.spec.selection(), {*page.profile.find(*waits)}).ok())
        std::rotate(page.events.begin(), waits, waits + 1);
}

std::string name_file(std::string_view title, const std::filesystem::path& path) {
    if (path.empty() || path == "-") return "";
    return printable(fmt::format("# {}: {}", title, path.filename().string())) + '\n';
}

}  // namespace

StatusOr<std::string> incident_page(const ProfileSource& source, const ReportSpec& spec,
                                    const BaselineOptions& baseline) {
    Selection selection{.where = spec.where};
    if (!spec.event.empty()) selection.events = {spec.event, "block"_table, "lock"_table};
    Comparison both{{source, spec}, {source, spec}};
    if (baseline.is_given()) {
        ASSIGN_OR_RETURN(both, load_comparison(source, spec, baseline, selection));
    } else {
        ASSIGN_OR_RETURN(both.other.profile, load_profile(source, selection));
    }
    const Profile& profile = both.other.profile;
    Page page{profile, both.other.spec, !source.input.empty()};
    page.file_names = name_file("File", source.input) + name_file("Baseline file", baseline.input);
    page.events = events_to_draw(both.other, !spec.event.empty());
    if (baseline.is_given())
        page.baseline.emplace(FlameBaseline{both.baseline.profile, both.baseline.spec});

    ProfileSource again = source;
    if (page.of_file) {
        if (!profile.coverage.hosts.empty() || profile.find(kLoggedTasks))
            add_causes(source, {&profile, 1}, baseline, page);
    } else if (!profile.coverage.spans.empty()) {
        ask_for_the_same_time(profile.coverage, again);
        if (const StatusOr<EachHost> each = load_each_host(again, spec.where); each.ok())
            add_causes(again, each->profiles, baseline, page);
        else
            page.diagnosis = each.status();
        page.timeline = timeline_of(again, spec.where, page.events.front());
    }
    if (spec.event.empty() && !baseline.is_given()) lead_with_waits(page);
    page.heatmaps = heatmaps_of(both.other, again);
    return html_page(page);
}

}  // namespace iolens
