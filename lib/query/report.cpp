#include "lib/query/report.h"

#include "lib/query/functions.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

using Mode = CallGraphOptions::Mode;
using Order = CallGraphOptions::Order;

// Graphs grow with the square of a stack's depth. This many are more text than is ever printed.
constexpr size_t kMostGraphFunctions = 16'000'000;

/// In functions, of which a node takes the room of sixteen.
size_t size_of(const CallNode& node) {
    size_t size = node.functions.size() + sizeof node / sizeof(uint32_t);
    for (const CallNode& branch : node.branches) size += size_of(branch);
    return size;
}

class Grouper {
  public:
    Grouper(const Samples& samples, Report& report)
        : samples_(samples),
          report_(report),
          spec_(report.spec),
          names_(samples.dictionary, spec_),
          from_root_(spec_.call_graph.order.value_or(
                         spec_.children ? Order::kCaller : Order::kCallee) == Order::kCaller) {}

    void group() {
        size_t frames = 0;
        for (const Samples::Row& row : samples_.rows) frames += samples_.stack(row).size();
        functions_.reserve(frames);
        walks_.reserve(samples_.rows.size());
        samples_.for_each_row([&](const Samples::Row& row) { add(row); });
        for (size_t row = 0; row < tallies_.size(); ++row)
            report_.rows[row].children = tallies_[row].children;
        if (report_.pasted()) use_printed_children();
        const std::vector<uint32_t> order = order_of_rows();
        if (spec_.call_graph.mode != Mode::kNone) add_graphs(order);
        report_.functions = names_.names();
        std::vector<ReportRow> sorted;
        sorted.reserve(order.size());
        for (const uint32_t row : order) sorted.push_back(std::move(report_.rows[row]));
        report_.rows = std::move(sorted);
    }

  private:
    /// A sample, as functions.
    struct Walk {
        LabelSetId labels;
        uint32_t leaf;  // in functions_
        int32_t depth;
        uint64_t weight;
    };

    struct Tally {
        uint64_t children = 0;
        int32_t longest_chain = 0;
        uint32_t chains = 0;
        RowKey key;
    };

    void add(const Samples::Row& sample) {
        const auto leaf = static_cast<uint32_t>(functions_.size());
        names_.append(samples_.stack(sample), functions_);
        const Walk& walk = walks_.emplace_back(Walk{sample.key.labels, leaf,
                                                    static_cast<int32_t>(functions_.size() - leaf),
                                                    sample.measure->sum});
        bool own = true;
        for_each_credit(walk, [&](uint32_t row, const Chain& chain) {
            if (std::exchange(own, false)) report_.rows[row].self.merge(*sample.measure);
            Tally& tally = tallies_[row];
            tally.children += walk.weight;
            tally.longest_chain = std::max(tally.longest_chain, chain.length);
            tally.key = sample.key;
            ++tally.chains;
        });
    }

    /// Gives `credit` each row that the sample counts for, the leaf's first, with that row's chain.
    /// Each row comes once, so that recursion counts once.
    void for_each_credit(const Walk& walk, const auto& credit) {
        ++serial_;
        const uint32_t group = group_of(walk.labels);
        const uint32_t* functions = functions_.data() + walk.leaf;
        const auto visit = [&](uint32_t function, int32_t position) {
            const uint32_t row = row_of(group, function, walk.labels);
            if (std::exchange(last_credited_[row], serial_) == serial_) return;
            credit(row, Chain{functions + position,
                              from_root_ && walk.depth ? position + 1 : walk.depth - position,
                              from_root_ ? -1 : 1, walk.weight});
        };
        // As in perf, a row's own samples show their whole chain.
        visit(walk.depth ? functions[0] : 0, from_root_ ? std::max(walk.depth - 1, 0) : 0);
        for (int32_t i = 0; spec_.children && i < walk.depth; ++i) {
            const int32_t position = from_root_ ? walk.depth - 1 - i : i;
            visit(functions[position], position);
        }
    }

    /// Label sets that agree on the report's keys share a group.
    uint32_t group_of(LabelSetId labels) {
        const auto [known, fresh] = label_groups_.try_emplace(labels);
        if (fresh) {
            std::vector<std::string> values;
            values.reserve(spec_.keys.size());
            for (const std::string& key : spec_.keys)
                values.push_back(samples_.dictionary.label(labels, key));
            known->second = groups_.try_emplace(std::move(values), groups_.size()).first->second;
        }
        return known->second;
    }

    uint32_t row_of(uint32_t group, uint32_t function, LabelSetId labels) {
        if (function >= last_rows_.size()) last_rows_.resize(function + 1, {UINT32_MAX, 0});
        auto& [last_group, last_row] = last_rows_[function];
        if (std::exchange(last_group, group) != group)
            last_row = look_up_row(group, function, labels);
        return last_row;
    }

    [[gnu::noinline]] uint32_t look_up_row(uint32_t group, uint32_t function, LabelSetId labels) {
        const auto [known, fresh] = row_ids_.try_emplace(
            uint64_t{group} << 32 | names_.place_of(function), report_.rows.size());
        if (fresh) add_row(function, labels);
        return known->second;
    }

    void add_row(uint32_t function, LabelSetId labels) {
        const Frame& frame = names_.frame(function);
        ReportRow& row = report_.rows.emplace_back(
            ReportRow{.kernel = frame.kernel,
                      .namesake = spec_.has_key("symbol"_label) ? frame.namesake : 0});
        for (const std::string& key : spec_.keys)
            row.keys.push_back(is_frame_key(key) ? names_.value(function, key)
                                                 : samples_.dictionary.label(labels, key));
        tallies_.emplace_back();
        last_credited_.push_back(0);
    }

    /// The Children of several pasted rows overlap by who knows how much, so they cannot be added.
    void use_printed_children() {
        const auto& printed = samples_.table.printed_children;
        report_.spec.call_graph.mode = Mode::kNone;
        report_.spec.children &= std::ranges::all_of(tallies_, [&](const Tally& tally) {
            return tally.chains == 1 && printed.contains(tally.key);
        });
        for (size_t row = 0; spec_.children && row < tallies_.size(); ++row)
            report_.rows[row].children = printed.at(tallies_[row].key);
    }

    /// Most rows are lighter than the threshold, and so can have no branch.
    void add_graphs(const std::vector<uint32_t>& order) {
        const CallGraphOptions& options = spec_.call_graph;
        const double least =
            std::floor(static_cast<double>(report_.listed) *
                       std::max(spec_.percent_limit,
                                options.mode == Mode::kFractal ? 0 : options.threshold_percent) /
                       100);
        std::vector<ChainSet> chains(report_.rows.size());
        const std::vector<uint8_t> showable = showable_functions(
            options.mode == Mode::kGraph ? std::floor(static_cast<double>(report_.listed) *
                                                      (options.threshold_percent / 100))
                                         : 0);
        for (const Walk& walk : walks_)
            for_each_credit(walk, [&](uint32_t row, const Chain& chain) {
                if (static_cast<double>(tallies_[row].children) >= least)
                    chains[row].add(chain, showable);
            });
        size_t built = 0;
        for (const uint32_t row : order) {
            if (chains[row].chains().empty()) continue;
            report_.graphs_cut_short = built > kMostGraphFunctions;
            if (report_.graphs_cut_short) break;
            report_.rows[row].call_graph =
                build_call_graph(chains[row].chains(), options, report_.listed);
            built += size_of(report_.rows[row].call_graph);
        }
    }

    /// A function that is lighter than the threshold in all its stacks together is in no graph.
    std::vector<uint8_t> showable_functions(double least) const {
        std::vector<double> weights(names_.count());
        for (const Walk& walk : walks_)
            for (const uint32_t function : std::span(functions_).subspan(walk.leaf, walk.depth))
                weights[function] += static_cast<double>(walk.weight);
        std::vector<uint8_t> showable;
        showable.reserve(weights.size());
        for (const double weight : weights) showable.push_back(weight >= least);
        return showable;
    }

    /// Without those under the limit.
    std::vector<uint32_t> order_of_rows() const {
        const std::vector<ReportRow>& rows = report_.rows;
        const double least = static_cast<double>(report_.listed) * spec_.percent_limit / 100;
        std::vector<uint32_t> order;
        for (uint32_t row = 0; row < rows.size(); ++row)
            if (static_cast<double>(rows[row].children) >= least) order.push_back(row);
        // As in perf, of two equals the caller comes first.
        const auto height = [&](uint32_t row) {
            return !spec_.children ? 0
                   : from_root_    ? tallies_[row].longest_chain
                                   : -tallies_[row].longest_chain;
        };
        const bool by_time = !spec_.keys.empty() && spec_.keys.front() == "time"_label;
        std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
            if (by_time && rows[a].keys[0] != rows[b].keys[0])
                return rows[a].keys[0] < rows[b].keys[0];
            if (rows[a].children != rows[b].children) return rows[a].children > rows[b].children;
            if (report_.pasted()) return a < b;
            return std::forward_as_tuple(height(b), rows[b].self.sum, rows[a].keys, a) <
                   std::forward_as_tuple(height(a), rows[a].self.sum, rows[b].keys, b);
        });
        return order;
    }

    const Samples& samples_;
    Report& report_;
    const ReportSpec& spec_;
    Functions names_;
    const bool from_root_;
    uint32_t serial_ = 0;
    std::vector<Walk> walks_;
    std::vector<uint32_t> functions_;  // every walk's, leaf first
    absl::flat_hash_map<LabelSetId, uint32_t> label_groups_;
    absl::flat_hash_map<std::vector<std::string>, uint32_t> groups_;
    absl::flat_hash_map<uint64_t, uint32_t> row_ids_;       // by group and place
    std::vector<std::pair<uint32_t, uint32_t>> last_rows_;  // by function: a group, and its row
    std::vector<Tally> tallies_;                            // by row
    std::vector<uint32_t> last_credited_;  // by row, and apart, so that it stays in the cache
};

}  // namespace

double Report::seconds_of(const std::string& host) const {
    const auto own = table.covered_by_host.find(host);
    return std::max(
        absl::ToDoubleSeconds(own == table.covered_by_host.end() || own->second == Duration()
                                  ? duration()
                                  : own->second),
        1e-9);
}

Duration Report::covered() const {
    return coverage.per_host(table.covered);
}

Duration Report::duration() const {
    return table.rested() ? coverage.per_host(table.capped) : covered();
}

std::optional<std::string> describe_cap(const TableHeader& table, const Coverage& coverage) {
    if (table.capped == Duration()) return std::nullopt;
    if (table.rested()) return fmt::format("--hook-cap rested {} for all of that time", table.name);
    return fmt::format(
        "--hook-cap ran {} part of the time: its figures are estimates, and stand for {}",
        table.name, format_duration(coverage.per_host(table.covered)));
}

std::optional<std::string> describe_absence(const TableHeader& table, const Coverage& coverage) {
    if (auto cap = describe_cap(table, coverage)) return cap;
    if (!coverage.is_part_time(table.covered)) return std::nullopt;
    return fmt::format("{} was on for only {} of that time{}", table.name,
                       format_duration(coverage.per_host(table.covered)),
                       coverage.host_names().size() > 1 ? ", on the average host" : "");
}

StatusOr<Report> make_report(const Profile& profile, const ReportSpec& spec) {
    ASSIGN_OR_RETURN(const Samples samples, select_samples(profile, spec));
    Report report{spec,
                  samples.table,
                  profile.coverage,
                  samples.from_totals,
                  {},
                  samples.has_upper_layers,
                  spec.relative ? 0 : samples.hidden};
    report.idle = samples.idle;
    // Other tools' stacks, and ours from before this label, do not say whether they are whole.
    const bool marks_truncation = samples.table.labels.contains("container"_label);
    samples.for_each_row([&](const Samples::Row& row) {
        report.listed += row.measure->sum;
        if (!row.upper_layer) report.total.merge(*row.measure);
        if (samples.table.name == "fsync"_table)
            report.has_sleeps_alone |=
                profile.dictionary.label(row.key.labels, "seen"_label) == "sleeps";
        if (marks_truncation)
            report.user_stacks.add(profile.dictionary, row.key.stack, row.measure->samples);
    });
    if (report.pasted()) report.listed = uint64_t{100} * report.table.scale;
    Grouper(samples, report).group();
    return report;
}

std::vector<std::string> default_keys(std::string_view event, std::vector<std::string> otherwise) {
    const schema::Table* declared = find_declared(schema::kTables, event);
    if (!declared || std::ranges::empty(declared->default_keys) || otherwise != ReportSpec().keys)
        return otherwise;
    return {declared->default_keys.begin(), declared->default_keys.end()};
}

std::vector<std::string> keys_with_values(const Profile& profile, const std::string& event,
                                          std::vector<std::string> keys) {
    const Table* table =
        event.empty() && !profile.tables.empty() ? profile.tables.data() : profile.find(event);
    if (!table) return keys;
    if (table->labels.contains("host"_label)) return default_keys(table->name, std::move(keys));
    const Dictionary& dictionary = profile.dictionary;
    const auto has_values = [&](const std::string& key) {
        if (!is_frame_key(key))
            return table->labels.contains(key) &&
                   std::ranges::any_of(table->samples | std::views::keys, [&](const RowKey& row) {
                       return !dictionary.label(row.labels, key).empty();
                   });
        const auto field = key == "dso"_label ? &Frame::module : &Frame::symbol;
        return std::ranges::any_of(dictionary.frames.values(), [&](const Frame* frame) {
            return frame->*field != StringId{} || (key != "dso"_label && frame->offset);
        });
    };
    std::erase_if(keys, std::not_fn(has_values));
    // A pasted report keeps its other columns, and rows that are nothing else are their labels.
    const bool has_no_keys = keys.empty();
    for (const std::string& label : table->labels)
        if ((has_no_keys ||
             (table->unit == "percent" && label != "cpu" && label != "comm"_label)) &&
            std::ranges::count(keys, label) == 0 && has_values(label))
            keys.push_back(label);
    return keys.empty() ? std::vector<std::string>{"symbol"_label} : keys;
}

}  // namespace iolens
