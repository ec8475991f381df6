#include "lib/diagnose/scene.h"

#include "lib/base/text.h"
#include "lib/diagnose/ledger.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

template <typename Key>
Key heaviest(const std::map<Key, uint64_t>& weights) {
    const auto most =
        std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
    return most == weights.end() ? Key{} : most->first;
}

}  // namespace

bool Observed::is_user() const {
    return is_of_a_program(dictionary, key);
}

void Tally::add(const Observed& sample, double seconds) {
    dictionary_ = &sample.dictionary;
    seconds_ = seconds;
    rate_ += static_cast<double>(sample.measure.sum) / seconds;
    events_ += static_cast<double>(sample.measure.count) / seconds;
    measure_.merge(sample.measure);
    by_labels_[sample.key.labels] += sample.measure.sum;
    by_stack_[sample.key.stack] += sample.measure.sum;
}

std::string Tally::most(LabelName label) const {
    std::map<std::string, uint64_t> weights;
    for (const auto& [labels, weight] : by_labels_)
        weights[dictionary_->label(labels, label)] += weight;
    return heaviest(weights);
}

std::string Tally::who() const {
    std::map<std::string, uint64_t> weights;
    Names processes;
    for (const auto& [labels, weight] : by_labels_) {
        const std::string& pid = dictionary_->label(labels, "pid"_label);
        if (pid.empty()) continue;
        const std::string unit = unit_of(*dictionary_, labels);
        weights[fmt::format("{} ({}{})", dictionary_->label(labels, "comm"_label), pid,
                            unit.empty() ? "" : ", " + unit)] += weight;
        processes.insert(pid);
    }
    return heaviest(weights) +
           (processes.size() > 1 ? fmt::format(" and {} more", processes.size() - 1) : "");
}

std::vector<Sufferer> Tally::sufferers() const {
    std::map<std::string, Sufferer> processes;
    for (const auto& [labels, weight] : by_labels_) {
        const auto label = [&](LabelName name) -> auto& {
            return dictionary_->label(labels, name);
        };
        if (label("pid"_label).empty()) continue;
        processes
            .try_emplace(label("pid"_label),
                         Sufferer{label("comm"_label), label("pid"_label), label("cgroup"_label)})
            .first->second.cost += static_cast<double>(weight) / seconds_;
    }
    std::vector<Sufferer> all;
    std::ranges::move(processes | std::views::values, std::back_inserter(all));
    std::ranges::sort(all, std::greater{}, &Sufferer::cost);
    return all;
}

std::vector<std::string> Tally::stack() const {
    return dictionary_ ? telling_frames(*dictionary_, heaviest(by_stack_), kFramesShown)
                       : std::vector<std::string>();
}

std::vector<Condition> Scene::conditions_for(const Profile& of, TableName event) const {
    const Table* table = of.find(event);
    return table ? conditions_on(*table, where_) : where_;
}

bool Scene::knows_cpu_time() const {
    const Table* cpu = profile.find("cpu"_table);
    return cpu && cpu->tells_time_for() > Duration() &&
           std::ranges::count(profile.tables, "cpu"_table, &Table::name) == 1;
}

bool Scene::has_wall() const {
    const Table* wall = profile.find("wall"_table);
    return wall && !profile.coverage.is_part_time(wall->covered);
}

Scene Scene::with_everyone() const {
    Scene scene = *this;
    std::erase_if(scene.where_, [](const Condition& condition) {
        return condition.label != "host"_label && condition.label != "device"_label;
    });
    return scene;
}

std::map<std::string, Tally> Scene::tally_by(TableName event, const Namer& name) const {
    std::map<std::string, Tally> tallies;
    const bool has_devices =
        profile.find(event) && profile.find(event)->labels.contains("device"_label);
    const StatusOr<Samples> samples = select_samples(
        profile, ReportSpec::flat(event, conditions_for(profile, event),
                                  {"symbol"_label, has_devices ? "device"_label : "dso"_label}));
    if (!samples.ok()) return tallies;
    const Table& table = samples->table;
    const bool as_it_is = table.unit == "ns" || table.unit == "bytes";
    const double seconds =
        absl::ToDoubleSeconds(profile.coverage.per_host(as_it_is ? table.covered : table.timed));
    if (seconds <= 0) return tallies;
    Measure in_time;
    for (const Samples::Row& row : samples->rows) {
        if (!as_it_is)
            in_time = {row.measure->count, table.nanoseconds(*row.measure), 0,
                       row.measure->samples};
        const Observed sample{profile.dictionary, row.key, as_it_is ? *row.measure : in_time};
        if (const std::string group = name(sample); !group.empty())
            tallies[group].add(sample, seconds);
    }
    return tallies;
}

Tally Scene::tally(TableName event, const Test& test) const {
    return tally_by(event,
                    [&](const Observed& sample) { return test(sample) ? "all" : ""; })["all"];
}

Tally Scene::in_wait(TableName event, Wait wait) const {
    return tally(event,
                 [&](const Observed& sample) { return sample.is_user() && sample.wait() == wait; });
}

double Scene::correction(TableName event, LabelName label,
                         const std::function<bool(const std::string&)>& counts) const {
    const Scene everyone = with_everyone();
    const Report all = everyone.report(profile, event, {label});
    uint64_t exact = 0;
    for (const ReportRow& row : all.rows) exact += counts(row.keys[0]) ? row.self.sum : 0;
    const uint64_t sampled =
        everyone.tally(event, [&](const Observed& wait) { return counts(wait.label(label)); })
            .measure()
            .sum;
    return all.exact() && exact && sampled
               ? static_cast<double>(exact) / static_cast<double>(sampled)
               : 1;
}

Report Scene::report(const Profile& of, TableName event, const std::vector<LabelName>& keys) const {
    return make_report(
               of, ReportSpec::flat(event, conditions_for(of, event), {keys.begin(), keys.end()}))
        .value_or(Report{});
}

bool was_measured(const Profile& profile, const TableName event) {
    const Table* table = profile.find(event);
    return table && !table->rested();
}

bool is_mutex(const std::string& type) {
    return type != "other";
}

void scale_costs(double factor, Finding& finding) {
    finding.cost *= factor;
    for (Sufferer& sufferer : finding.sufferers) sufferer.cost *= factor;
}

double seconds_of(const Report& report) {
    return std::max(absl::ToDoubleSeconds(report.duration()), 1e-9);
}

std::string per_second(double nanoseconds) {
    return format_value(nanoseconds, "ns/s");
}

void note_blocked_submits(const Tally& waits, Finding& finding) {
    if (waits.most("syscall"_label) == "io_submit")
        finding.evidence.emplace_back(
            "The waits are inside io_submit, which is meant not to block");
}

Finding finding_from(std::string cause, const Tally& waits) {
    Finding finding{.cause = std::move(cause),
                    .cost = waits.rate(),
                    .victims = waits.who(),
                    .stack = waits.stack(),
                    .sufferers = waits.sufferers(),
                    .of_a_pattern = true};
    if (waits.measure().count > 0)
        finding.evidence.push_back(
            fmt::format("{}, of {} on average and {} at most",
                        waits.events_per_second() < 2
                            ? plural(waits.measure().count, "wait") + " in all"
                            : format_rate(waits.events_per_second()) + " waits a second",
                        format_nanoseconds(waits.measure().mean()),
                        format_nanoseconds(static_cast<double>(waits.measure().max))));
    if (finding.cause != "blocking-submit") note_blocked_submits(waits, finding);
    return finding;
}

}  // namespace iolens
