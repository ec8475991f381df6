#include "cli/page/flame.h"

#include "cli/render/phrases.h"
#include "cli/render/report_text.h"
#include "lib/query/layers.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

constexpr size_t kTableRows = 25;
constexpr uint64_t kNarrowestFrame = 20'000;  // one part in so many of the whole

/// Every stack of both profiles, merged from the root by name.
class Flame {
  public:
    explicit Flame(bool compares) : compares_(compares) {}

    void add(const Samples& samples, size_t side) {
        const Dictionary& dictionary = samples.dictionary;
        std::vector<uint32_t> names;
        for (const Frame* frame : dictionary.frames.values()) {
            // Another tool's bare addresses differ from one run to the next.
            const bool moves = compares_ && frame->symbol == StringId{} &&
                               frame->build_id == StringId{} && frame->module != StringId{};
            names.push_back(name_of(moves ? "[unknown] in " + dso_name(dictionary, *frame)
                                          : symbol_name(dictionary, *frame),
                                    layer_name(layer_of(dictionary, *frame))));
        }
        scales_[side] = samples.table.scale;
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
    Json nodes() const {
        Json out = Json::array();
        std::vector<size_t> places(nodes_.size());
        for (size_t i = 0; i < nodes_.size(); ++i) {
            const Node& node = nodes_[i];
            if (i > 0 && node.sums[0] <= nodes_[0].sums[0] / kNarrowestFrame &&
                node.sums[1] <= nodes_[0].sums[1] / kNarrowestFrame)
                continue;
            places[i] = out.size();
            out.push_back({printable(names_[node.name].first), names_[node.name].second,
                           places[node.parent], static_cast<double>(node.sums[0]) / scales_[0],
                           static_cast<double>(node.sums[1]) / scales_[1]});
        }
        return out;
    }

  private:
    struct Node {
        uint32_t name = 0;
        uint32_t parent = 0;
        uint64_t sums[2] = {};
    };

    // By name alone, since another tool's file may not say which frames are the kernel's.
    uint32_t name_of(const std::string& name, std::string_view layer) {
        const auto [known, fresh] =
            name_ids_.try_emplace({name, layer == "process"}, names_.size());
        if (fresh) names_.emplace_back(name, layer);
        return known->second;
    }

    const bool compares_;
    std::vector<Node> nodes_{1};
    uint32_t scales_[2] = {1, 1};
    std::vector<std::pair<std::string, std::string_view>> names_{{"all", "process"}};
    absl::flat_hash_map<std::pair<std::string, bool>, uint32_t> name_ids_;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;
};

using FrameTest = bool (*)(const Dictionary&, const Frame&);

bool is_sleeping_code(const Dictionary& dictionary, const Frame& frame) {
    return is_how_it_sleeps(dictionary.strings[frame.symbol]);
}

bool is_block_code(const Dictionary& dictionary, const Frame& frame) {
    return layer_of(dictionary, frame) == Layer::kBlock;
}

bool is_lock_code(const Dictionary& dictionary, const Frame& frame) {
    return layer_of(dictionary, frame) == Layer::kLocking || is_sleeping_code(dictionary, frame);
}

/// Whether so many stacks end in such code that a list of their last functions would say nothing.
bool mostly_ends_in(const Samples& samples, FrameTest test) {
    double ending = 0, all = 0;
    for (const Samples::Row& row : samples.rows) {
        const std::span<const FrameId> stack = samples.stack(row);
        const auto weight = static_cast<double>(row.measure->sum);
        all += weight;
        if (!stack.empty() && test(samples.dictionary, samples.dictionary.frames[stack[0]]))
            ending += weight;
    }
    return ending > all / 4;
}

/// By command and the first frames past such code.
Columns callers_of(const Samples& samples, FrameTest test) {
    constexpr size_t kFrames = 3;
    const Dictionary& dictionary = samples.dictionary;
    std::map<std::pair<std::string, std::string>, uint64_t> sums;
    uint64_t total = 0;
    for (const Samples::Row& row : samples.rows) {
        std::vector<std::string> names;
        for (const FrameId id : samples.stack(row))
            if (names.size() < kFrames &&
                (!names.empty() || !test(dictionary, dictionary.frames[id])))
                names.push_back(symbol_name(dictionary, dictionary.frames[id]));
        sums[{dictionary.label(row.key.labels, "comm"_label),
              names.empty() ? "[unknown]" : describe_frames(names, kFrames)}] += row.measure->sum;
        total += row.measure->sum;
    }
    std::multimap<uint64_t, std::pair<std::string, std::string>, std::greater<>> heaviest;
    for (const auto& [place, sum] : sums) heaviest.emplace(sum, place);
    Columns table({{"Share"}, {"Command"}, {"Function, and its callers"}});
    for (const auto& [sum, place] : heaviest | std::views::take(kTableRows))
        table.add({fmt::format("{:.2f}%", percent(sum, total)), place.first, place.second});
    return table;
}

void add_report(const Profile& profile, const std::string& title, const ReportSpec& spec,
                Json& tables) {
    StatusOr<Report> report = make_report(profile, spec);
    if (!report.ok() || report->rows.empty()) return;
    report->rows.resize(std::min(report->rows.size(), kTableRows));
    tables.push_back({{"title", title}, {"cells", report_columns(*report, {}).cells()}});
}

Json top_tables(const Profile& profile, const Samples& samples, ReportSpec spec) {
    Json tables = Json::array();
    spec = spec.without_graphs();
    spec.keys = keys_with_values(profile, spec.event, ReportSpec().keys);
    if (samples.table.labels.contains("host"_label)) spec.keys = ReportSpec().keys;
    if (samples.table.name == "lock"_table && mostly_ends_in(samples, is_lock_code))
        tables.push_back({{"title", "Where locks are taken"},
                          {"cells", callers_of(samples, is_lock_code).cells()}});
    else if (samples.table.name != "cpu"_table && mostly_ends_in(samples, is_sleeping_code))
        tables.push_back({{"title", "Where they wait"},
                          {"cells", callers_of(samples, is_sleeping_code).cells()}});
    else if (samples.table.name.starts_with("block"_table) &&
             mostly_ends_in(samples, is_block_code))
        tables.push_back({{"title", "Where requests come from"},
                          {"cells", callers_of(samples, is_block_code).cells()}});
    else
        add_report(profile, "Most time of their own", spec, tables);
    spec.children = true;
    spec.keys = {"layer"_label};
    add_report(profile, "Layers", spec, tables);
    add_report(profile, "Devices",
               ReportSpec::flat("block"_table, spec.where, {"device"_label, "op"_label}), tables);
    add_report(
        profile, "Locks",
        ReportSpec::flat("lock"_table, spec.where, {"lock"_label, "type"_label, "caller"_label}),
        tables);
    return tables;
}

StatusOr<Json> describe_side(const Profile& profile, const ReportSpec& spec) {
    ASSIGN_OR_RETURN(const Report report, make_report(profile, spec.without_graphs()));
    return Json{{"unit", printable(report.table.unit)},
                {"seconds", absl::ToDoubleSeconds(report.table.covered)},
                {"about", describe_part_time(report) +
                              fmt::format("# {}. Losses: {}\n", describe_accuracy(report),
                                          describe_losses(report.table.losses))}};
}

}  // namespace

std::string describe_filter(const ReportSpec& spec) {
    std::vector<std::string> parts;
    parts.reserve(spec.where.size());
    for (const auto& [label, value] : spec.where)
        parts.push_back(fmt::format("{}={}", label, value));
    for (const auto& [label, value] : spec.only)
        parts.push_back(
            fmt::format("{}={}{}", label, value, is_frame_key(label) ? " at the leaf" : ""));
    if (!spec.focus.empty()) parts.push_back("stacks that match " + spec.focus);
    if (!spec.ignore.empty()) parts.push_back("stacks that do not match " + spec.ignore);
    if (spec.max_stack != SIZE_MAX)
        parts.push_back(fmt::format("the last {} of each stack", plural(spec.max_stack, "frame")));
    return printable(fmt::to_string(fmt::join(parts, ", ")));
}

StatusOr<Json> flame_json(const Profile& profile, ReportSpec spec,
                          const std::optional<FlameBaseline>& baseline) {
    spec.keys = {"symbol"_label};
    ASSIGN_OR_RETURN(const Samples samples, select_samples(profile, spec));
    Flame flame(baseline.has_value());
    flame.add(samples, 0);
    ASSIGN_OR_RETURN(Json out, describe_side(profile, spec));
    out["event"] = printable(samples.table.name);
    out["baseline"] = nullptr;
    if (baseline) {
        ReportSpec earlier = baseline->spec;
        earlier.keys = spec.keys;
        ASSIGN_OR_RETURN(const Samples before, select_samples(baseline->profile, earlier));
        flame.add(before, 1);
        ASSIGN_OR_RETURN(out["baseline"], describe_side(baseline->profile, earlier));
    }
    out["nodes"] = flame.nodes();
    out["tables"] = top_tables(profile, samples, spec);
    return out;
}

}  // namespace iolens
