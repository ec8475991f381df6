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
        for (const Frame* frame : dictionary.frames.values()) {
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
          graphs_(spec_.call_graph.mode != Mode::kNone),
          from_root_(spec_.call_graph.order.value_or(
                         spec_.children ? Order::kCaller : Order::kCallee) == Order::kCaller) {}

    void add(RowKey key, const Measure& measure) {
        report_.listed += measure.sum;
        ++serial_;
        std::vector<uint32_t>& functions = stacks_.emplace_back();
        for (const FrameId frame : dictionary_.stacks[key.stack])
            functions.push_back(frames_.function_of[index(frame)]);
        const auto depth = static_cast<int32_t>(functions.size());
        const uint32_t group = group_of(key.labels);

        // As in perf, an entry's own samples show their whole chain.
        const size_t leaf = entry(group, depth ? functions.front() : 0, key.labels);
        report_.rows[leaf].self.merge(measure);
        credit(leaf, functions, from_root_ ? depth - 1 : 0, measure.sum);
        for (int32_t i = 0; spec_.children && i < depth; ++i) {
            const int32_t position = from_root_ ? depth - 1 - i : i;
            credit(entry(group, functions[position], key.labels), functions, position, measure.sum);
        }
    }

    void finish() {
        for (size_t i = 0; i < entries_.size(); ++i)
            report_.rows[i].call_graph =
                build_call_graph(entries_[i].chains, spec_.call_graph, report_.listed);
        report_.functions = std::move(frames_.names);
        std::ranges::sort(report_.rows, [](const ReportRow& a, const ReportRow& b) {
            // Of two equals the caller, which has less of its own, comes first.
            return std::tie(b.children, a.self.sum, a.keys) <
                   std::tie(a.children, b.self.sum, b.keys);
        });
    }

  private:
    struct Entry {
        size_t last_credited = 0;
        std::vector<Chain> chains;
    };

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
        const auto [known, fresh] = entry_ids_.try_emplace({group, place}, entries_.size());
        if (fresh) {
            const Frame& frame = *frames_.places[place];
            ReportRow& row = report_.rows.emplace_back(ReportRow{.kernel = frame.kernel});
            for (const std::string& key : spec_.keys)
                row.keys.push_back(key == "symbol" ? symbol_name(dictionary_, frame)
                                   : key == "dso"  ? dso_name(dictionary_, frame)
                                                   : dictionary_.label(labels, key));
            entries_.emplace_back();
        }
        return known->second;
    }

    /// Once per row of the table, so that recursion counts once.
    void credit(size_t id, const std::vector<uint32_t>& functions, int32_t position,
                uint64_t weight) {
        if (std::exchange(entries_[id].last_credited, serial_) == serial_) return;
        report_.rows[id].children += weight;
        if (!graphs_ || functions.empty()) return;
        const auto depth = static_cast<int32_t>(functions.size());
        entries_[id].chains.push_back({&functions[position],
                                       from_root_ ? position + 1 : depth - position,
                                       from_root_ ? -1 : 1, weight});
    }

    const Dictionary& dictionary_;
    Report& report_;
    const ReportSpec& spec_;
    FrameIndex frames_;
    const bool graphs_;
    const bool from_root_;
    size_t serial_ = 0;
    std::vector<std::vector<uint32_t>> stacks_;  // what the chains point into
    absl::flat_hash_map<LabelSetId, uint32_t> label_groups_;
    absl::flat_hash_map<std::vector<std::string>, uint32_t> groups_;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, size_t> entry_ids_;
    std::vector<Entry> entries_;  // parallel to the report's rows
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
