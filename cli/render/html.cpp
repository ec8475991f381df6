#include "cli/render/html.h"

#include <absl/strings/str_replace.h>

#include "cli/render/json.h"
#include "cli/render/phrases.h"
#include "cli/render/report_text.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/query/layers.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kTemplate =
#include "page.html.inc"
    ;

constexpr size_t kTableRows = 25;
constexpr uint64_t kNarrowestFrame = 20'000;  // one part in so many of the whole

/// Every stack of both profiles, merged from the root by name.
class Flame {
  public:
    void add(const Samples& samples, size_t side) {
        const Dictionary& dictionary = samples.dictionary;
        std::vector<uint32_t> names;
        for (const Frame* frame : dictionary.frames.values())
            names.push_back(
                name_of(symbol_name(dictionary, *frame), layer_name(layer_of(dictionary, *frame))));
        for (const Samples::Row& row : samples.rows) {
            uint32_t node = 0;
            const auto descend = [&](uint32_t name) {
                const auto [child, fresh] = children_.try_emplace({node, name}, nodes_.size());
                if (fresh) nodes_.push_back({name, node});
                nodes_[node = child->second].sums[side] += row.measure->sum;
            };
            nodes_[0].sums[side] += row.measure->sum;
            if (const std::string& comm = dictionary.label(row.key.labels, "comm"_label);
                !comm.empty())
                descend(name_of(comm, "process"));
            for (const FrameId frame : samples.stack(row) | std::views::reverse)
                descend(names[index(frame)]);
        }
    }

    /// Parents come before their children: [name, layer, parent, sum, the baseline's sum].
    Json nodes(uint32_t scale) const {
        Json out = Json::array();
        std::vector<size_t> places(nodes_.size());
        for (size_t i = 0; i < nodes_.size(); ++i) {
            const Node& node = nodes_[i];
            if (i > 0 && node.sums[0] <= nodes_[0].sums[0] / kNarrowestFrame) continue;
            places[i] = out.size();
            out.push_back({printable(names_[node.name].first), names_[node.name].second,
                           places[node.parent], static_cast<double>(node.sums[0]) / scale,
                           node.sums[1]});
        }
        return out;
    }

  private:
    struct Node {
        uint32_t name = 0;
        uint32_t parent = 0;
        uint64_t sums[2] = {};
    };

    uint32_t name_of(const std::string& name, std::string_view layer) {
        const auto [known, fresh] = name_ids_.try_emplace(name, names_.size());
        if (fresh) names_.emplace_back(name, layer);
        return known->second;
    }

    std::vector<Node> nodes_{1};
    std::vector<std::pair<std::string, std::string_view>> names_{{"all", "process"}};
    absl::flat_hash_map<std::string, uint32_t> name_ids_;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;
};

void add_table(const Profile& profile, const std::string& title, const ReportSpec& spec,
               Json& tables) {
    StatusOr<Report> report = make_report(profile, spec);
    if (!report.ok() || report->rows.empty()) return;
    report->rows.resize(std::min(report->rows.size(), kTableRows));
    const Columns columns = report_columns(*report, {});
    tables.push_back({{"title", title}, {"cells", columns.cells()}});
}

Json top_tables(const Page& page) {
    Json tables = Json::array();
    ReportSpec spec = page.spec;
    spec.call_graph.mode = CallGraphOptions::Mode::kNone;
    spec.children = false;
    add_table(page.profile, "Most time of their own", spec, tables);
    spec.children = true;
    spec.keys = {"layer"_label};
    add_table(page.profile, "Layers", spec, tables);
    add_table(page.profile, "Devices",
              ReportSpec::flat("block"_table, spec.where, {"device"_label, "op"_label}), tables);
    add_table(
        page.profile, "Locks",
        ReportSpec::flat("lock"_table, spec.where, {"lock"_label, "type"_label, "caller"_label}),
        tables);
    return tables;
}

}  // namespace

StatusOr<std::string> html_page(const Page& page) {
    ReportSpec spec = page.spec;
    spec.keys = {"symbol"_label};
    ASSIGN_OR_RETURN(const Samples samples, select_samples(page.profile, spec));
    Flame flame;
    flame.add(samples, 0);
    std::string about = describe_coverage(page.profile.coverage);
    ASSIGN_OR_RETURN(const Report report, make_report(page.profile, spec.without_graphs()));
    about += fmt::format("# {}. Losses: {}\n", describe_accuracy(report),
                         describe_losses(report.table.losses));
    if (page.baseline) {
        spec.event = page.baseline_event;
        ASSIGN_OR_RETURN(const Samples before, select_samples(*page.baseline, spec));
        flame.add(before, 1);
        about += absl::StrReplaceAll(describe_coverage(page.baseline->coverage),
                                     {{"# ", "# Baseline "}});
    }
    const Json data{{"event", printable(samples.table.name)},
                    {"unit", printable(samples.table.unit)},
                    {"about", absl::StrReplaceAll(about, {{"# ", ""}})},
                    {"differential", page.baseline != nullptr},
                    {"nodes", flame.nodes(samples.table.scale)},
                    {"tables", top_tables(page)},
                    {"heatmap", page.heatmap ? Json::parse(heatmap_json(*page.heatmap)) : Json()}};
    // Without a '<', no name can end the element that holds it.
    return absl::StrReplaceAll(std::string(kTemplate),
                               {{"$DATA", absl::StrReplaceAll(to_line(data), {{"<", "\\u003c"}})}});
}

}  // namespace iolens
