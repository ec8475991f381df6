#include "lib/query/report.h"

#include <algorithm>
#include <tuple>

#include <fmt/ranges.h>

namespace iolens {
namespace {

using Mode = CallGraphOptions::Mode;
using Order = CallGraphOptions::Order;

bool has_key(const ReportSpec& spec, std::string_view key) {
    return std::ranges::count(spec.keys, key) > 0;
}

bool uses_stacks(const ReportSpec& spec) {
    return spec.call_graph.mode != Mode::kNone || std::ranges::any_of(spec.keys, is_frame_key);
}

StatusOr<const Table*> choose_table(const Profile& profile, const std::string& event) {
    if (profile.tables.empty()) return error(Code::kNotFound, "nothing was measured in that time");
    const std::string& name = event.empty() ? profile.tables.front().name : event;
    std::vector<std::string> names, units;
    for (const Table& table : profile.tables) {
        names.push_back(table.name);
        if (table.name == name) units.push_back(table.unit);
    }
    if (units.empty())
        return error(Code::kInvalidArgument, "there is no event '{}' here; the events are {}", name,
                     fmt::join(names, ", "));
    if (units.size() > 1)
        return error(
            Code::kFailedPrecondition,
            "'{}' was measured in {}, which do not add up: ask for one host or a shorter time",
            name, fmt::join(units, " and in "));
    return profile.find(name);
}

/// Numbers frames by function, and by what the report's frame keys tell apart (a "place").
struct FrameIndex {
    std::vector<uint32_t> function_of;  // by FrameId
    std::vector<std::string> names;     // by function
    std::vector<uint32_t> place_of;     // by function
    std::vector<const Frame*> places;

    FrameIndex(const Dictionary& dictionary, const ReportSpec& spec) {
        using Identity = std::tuple<std::string, std::string, uint32_t>;
        absl::flat_hash_map<Identity, uint32_t> function_ids, place_ids;
        const bool by_symbol = has_key(spec, "symbol");
        const bool by_dso = has_key(spec, "dso");
        for (const Frame* frame :
             dictionary.frames.values() |
                 std::views::take(uses_stacks(spec) ? dictionary.frames.size() : 1)) {
            const Identity function{dso_name(dictionary, *frame), symbol_name(dictionary, *frame),
                                    frame->namesake};
            const auto [known, fresh] = function_ids.try_emplace(function, names.size());
            function_of.push_back(known->second);
            if (!fresh) continue;
            names.push_back(std::get<1>(function));
            const auto [place, new_place] = place_ids.try_emplace(
                by_symbol ? function : Identity{by_dso ? std::get<0>(function) : "", "", 0},
                places.size());
            place_of.push_back(place->second);
            if (new_place) places.push_back(frame);
        }
    }
};

class Grouper {
  public:
    Grouper(const Dictionary& dictionary, Report& report)
        : dictionary_(dictionary),
          report_(report),
          spec_(report.spec),
          frames_(dictionary, spec_),
          uses_stacks_(uses_stacks(spec_)),

          from_root_(spec_.call_graph.order.value_or(
                         spec_.children ? Order::kCaller : Order::kCallee) == Order::kCaller) {}

    void add(RowKey key, const Measure& measure) {
        report_.listed += measure.sum;
        const Stack& stack = dictionary_.stacks[uses_stacks_ ? key.stack : StackId{}];
        const Sample sample{key.labels, static_cast<uint32_t>(functions_.size()),
                            static_cast<int32_t>(stack.size()), measure.sum};
        for (const FrameId frame : stack) functions_.push_back(frames_.function_of[index(frame)]);
        samples_.push_back(sample);
        bool leaf = true;
        for_each_credit(sample, [&](size_t row, int32_t) {
            if (std::exchange(leaf, false)) report_.rows[row].self.merge(measure);
            report_.rows[row].children += measure.sum;
        });
    }

    void finish() {
        if (spec_.call_graph.mode != Mode::kNone) add_graphs();
        report_.functions = std::move(frames_.names);
        std::vector<ReportRow*> order;
        order.reserve(report_.rows.size());
        for (ReportRow& row : report_.rows) order.push_back(&row);
        std::ranges::sort(order, [](const ReportRow* a, const ReportRow* b) {
            // Of two equals the caller, which has less of its own, comes first.
            return std::tie(b->children, a->self.sum, a->keys) <
                   std::tie(a->children, b->self.sum, b->keys);
        });
        std::vector<ReportRow> rows;
        rows.reserve(order.size());
        for (ReportRow* row : order) rows.push_back(std::move(*row));
        report_.rows = std::move(rows);
    }

  private:
    struct Sample {
        LabelSetId labels;
        uint32_t leaf;  // in functions_
        int32_t depth;
        uint64_t weight;
    };

    /// Gives `credit` each row that the sample counts for, the leaf's first, and where in the stack
    /// that row's chain starts. Each row comes once, so that recursion counts once.
    void for_each_credit(const Sample& sample, const auto& credit) {
        ++serial_;
        const uint32_t group = group_of(sample.labels);
        const auto visit = [&](uint32_t function, int32_t position) {
            const size_t row = entry(group, function, sample.labels);
            if (std::exchange(last_credited_[row], serial_) != serial_) credit(row, position);
        };
        // As in perf, a row's own samples show their whole chain.
        visit(sample.depth ? functions_[sample.leaf] : 0, from_root_ ? sample.depth - 1 : 0);
        for (int32_t i = 0; spec_.children && i < sample.depth; ++i) {
            const int32_t position = from_root_ ? sample.depth - 1 - i : i;
            visit(functions_[sample.leaf + position], position);
        }
    }

    /// Most rows are lighter than the threshold, and so can have no branch.
    void add_graphs() {
        const CallGraphOptions& options = spec_.call_graph;
        const double least = options.mode == Mode::kFractal ? 0
                                                            : static_cast<double>(report_.listed) *
                                                                  options.threshold_percent / 100;
        std::vector<bool> drawn;
        drawn.reserve(report_.rows.size());
        for (const ReportRow& row : report_.rows)
            drawn.push_back(static_cast<double>(row.children) >= least);
        std::vector<std::vector<Chain>> chains(report_.rows.size());
        for (const Sample& sample : samples_) {
            if (sample.depth == 0) continue;
            for_each_credit(sample, [&](size_t row, int32_t position) {
                if (drawn[row])
                    chains[row].push_back({&functions_[sample.leaf + position],
                                           from_root_ ? position + 1 : sample.depth - position,
                                           from_root_ ? -1 : 1, sample.weight});
            });
        }
        for (size_t row = 0; row < chains.size(); ++row)
            if (drawn[row])
                report_.rows[row].call_graph =
                    build_call_graph(chains[row], options, report_.listed);
    }

    /// Label sets that agree on the report's keys share a group.
    uint32_t group_of(LabelSetId labels) {
        const auto [known, fresh] = label_groups_.try_emplace(labels);
        if (fresh) {
            std::vector<std::string> values;
            values.reserve(spec_.keys.size());
            for (const std::string& key : spec_.keys)
                values.push_back(dictionary_.label(labels, key));
            known->second = groups_.try_emplace(std::move(values), groups_.size()).first->second;
        }
        return known->second;
    }

    size_t entry(uint32_t group, uint32_t function, LabelSetId labels) {
        const uint32_t place = frames_.place_of[function];
        const auto [known, fresh] = entry_ids_.try_emplace({group, place}, report_.rows.size());
        if (fresh) {
            const Frame& frame = *frames_.places[place];
            ReportRow& row = report_.rows.emplace_back(ReportRow{.kernel = frame.kernel});
            for (const std::string& key : spec_.keys)
                row.keys.push_back(key == "symbol" ? symbol_name(dictionary_, frame)
                                   : key == "dso"  ? dso_name(dictionary_, frame)
                                                   : dictionary_.label(labels, key));
            last_credited_.push_back(0);
        }
        return known->second;
    }

    const Dictionary& dictionary_;
    Report& report_;
    const ReportSpec& spec_;
    FrameIndex frames_;
    const bool uses_stacks_;
    const bool from_root_;
    size_t serial_ = 0;
    std::vector<Sample> samples_;
    std::vector<uint32_t> functions_;  // every sample's stack, leaf first
    absl::flat_hash_map<LabelSetId, uint32_t> label_groups_;
    absl::flat_hash_map<std::vector<std::string>, uint32_t> groups_;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, size_t> entry_ids_;
    std::vector<size_t> last_credited_;  // by row
};

}  // namespace

Selection ReportSpec::selection() const {
    Selection selection{.where = where, .keys = keys};
    if (!event.empty()) selection.events = {event};
    return selection;
}

Duration Report::duration() const {
    return table.covered / std::max<size_t>(coverage.host_names().size(), 1);
}

StatusOr<Report> make_report(const Profile& profile, const ReportSpec& spec) {
    ASSIGN_OR_RETURN(const Table* table, choose_table(profile, spec.event));
    RETURN_IF_ERROR(check_keys(spec.selection(), {*table}));
    Report report{spec, *table, profile.coverage, spec.selection().totals_suffice(*table)};

    RowFilter filter(profile.dictionary, spec.where);
    Grouper grouper(profile.dictionary, report);
    const Rows& rows = report.from_totals ? table->totals : table->samples;

    // An I/O passes through every layer of a stacked device, so only one layer may be added up.
    const bool layered = table->labels.contains("level");
    const auto level = [&](RowKey key) {
        return layered ? profile.dictionary.label(key.labels, "level") : "";
    };
    std::optional<std::string> lowest;
    for (const auto& [key, measure] : rows)
        if (filter(key)) lowest = std::min(lowest.value_or(level(key)), level(key));
    const bool layers_apart =
        has_key(spec, "device") || has_key(spec, "kname") || has_key(spec, "level");

    for (const auto& [key, measure] : rows) {
        if (!filter(key)) continue;
        const bool upper = level(key) != lowest;
        report.has_upper_layers |= upper;
        if (!upper) report.total.merge(measure);
        if (!upper || layers_apart) grouper.add(key, measure);
    }
    grouper.finish();
    return report;
}

}  // namespace iolens
