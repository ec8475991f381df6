#include "daemon/engine/channel.h"

#include <algorithm>
#include <cstring>

#include "lib/base/text.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr const char* kLossNames[abi::LOSS_CAUSES] = {
    "totals_full",    "samples_full", "stacks_full", "stack_failed",
    "in_flight_full", "untimed",      "untracked",   "folded"};

constexpr const char* kKinds[] = {"user", "kernel", "io-worker"};

Measure to_measure(const abi::measure& measure) {
    return {.count = measure.count,
            .sum = measure.sum,
            .max = measure.max,
            .bytes = measure.bytes,
            .errors = measure.errors,
            .unended = measure.unended};
}

std::string id_text(uint32_t id) {
    return id == abi::FOLDED_ID ? std::string(kOther) : std::to_string(id);
}

void describe_task(const abi::origin& task, Assembly& assembly, RowLabels& labels) {
    labels.emplace_back("comm"_label, task.pid == 0 ? "swapper" : from_buffer(task.comm));
    labels.emplace_back("pid"_label, id_text(task.pid));
    labels.emplace_back("tid"_label, id_text(task.tid));
    labels.emplace_back("title"_label, assembly.titles.of(task));
    labels.emplace_back("kind"_label, kKinds[task.kind]);
    const CgroupNames::Cgroup& cgroup = assembly.cgroups.find(task.cgroup);
    labels.insert(labels.end(), {{"cgroup"_label, cgroup.path},
                                 {"unit"_label, cgroup.unit},
                                 {"container"_label, cgroup.container}});
    if (task.tree) labels.emplace_back("tree"_label, std::to_string(task.tree));
}

}  // namespace

Channel::Channel(std::unique_ptr<Source> source, const SourcePlan& plan,
                 const SourceSettings& settings)
    : source_(std::move(source)), events_(plan.events), served_(plan.served), settings_(settings) {
    source_->probe().control().stack_quota = settings.stack_rate;
}

std::vector<TableHeader> Channel::tables() const {
    std::vector<TableHeader> tables;
    for (size_t table = 0; table < source_->tables().size(); ++table)
        if (events_.contains(source_->tables()[table].header.event))
            tables.push_back(header(table));
    return tables;
}

Losses Channel::losses(const std::string& event) const {
    const auto losses = losses_.find(event);
    return losses == losses_.end() ? Losses{} : losses->second;
}

void Channel::give_up(const Names& events) {
    for (const std::string& event : events) events_.erase(event);
}

void Channel::stop_serving(const Names& events) {
    for (const std::string& event : events) served_.erase(event);
}

void Channel::mark_trees(const std::list<abi::tree>& trees) {
    auto next = trees.begin();
    for (volatile abi::tree& slot : source_->probe().control().trees) {
        const abi::tree tree = next == trees.end() ? abi::tree{} : *next++;
        slot.pid = tree.pid;
        slot.pid_namespace = tree.pid_namespace;
        slot.id = tree.id;
    }
}

void Channel::flip() {
    source_->probe().flip();
    shift_.flip();
    const Duration now = monotonic_time();
    covered_ = now - std::exchange(flipped_at_, now);
}

/// With many busy devices, each one's quota shrinks to hold the source within its limit.
void Channel::advance_epoch(uint32_t stack_limit) {
    constexpr uint64_t kLeastQuota = 10;
    volatile abi::control& control = source_->probe().control();
    const uint64_t taken = std::max<uint64_t>(std::exchange(spent_, {}).stacks, 1);
    if (shift_.time_weight() == 0) return;  // its next turn goes on from its last
    const uint64_t quota = control.stack_quota;
    const uint64_t fitting = std::clamp(quota * stack_limit / taken, kLeastQuota, 2 * quota);
    control.stack_quota = std::min<uint64_t>(fitting, settings_.stack_rate);
    thinned_ = stack_limit < settings_.stack_limit() && fitting < settings_.stack_rate;
    control.epoch = control.epoch + 1;
}

void Channel::harvest(const KernelSymbols& symbols, Titles& titles,
                      std::map<ProcessKey, AddressSpaces::Stacks>& wanted) {
    ++drains_;
    harvest_ = source_->probe().harvest();
    source_->update(harvest_, symbols);
    shift_.weigh(harvest_);
    spent_.time += absl::Nanoseconds(harvest_.losses.capture_ns);
    if (source_->has_budget()) spent_.stacks += harvest_.losses.captures;

    const auto use = [&](KnownOrigin& known) {
        const Origin& origin = known.origin;
        if (std::exchange(known.last_drain, drains_) != drains_ && !origin.user.empty())
            wanted[ProcessKey::of(origin.task.space)].push_back(&origin.user);
    };
    for (Origin& origin : harvest_.origins) {
        titles.learn(origin.task);
        KnownOrigin& known = origins_[origin.task.id];
        known.origin = std::move(origin);
        use(known);
    }
    for (const abi::sample_row& sample : harvest_.samples)
        if (const auto known = origins_.find(sample.origin); known != origins_.end())
            use(known->second);
}

void Channel::publish(Assembly& assembly) {
    for (size_t table = 0; table < source_->tables().size(); ++table) {
        const TableHeader described = header(table);
        if (!events_.contains(described.event)) continue;
        for (const auto& [cause, count] : described.losses)
            losses_[described.event][cause] += count;
        Table& rows = assembly.profile.add_table(described);
        add_rows(table, rows, assembly);
        source_->finish(rows, assembly.profile.dictionary, assembly.host);
    }
    harvest_ = {};
    forget_unused_origins();
}

TableHeader Channel::header(size_t table) const {
    TableHeader header = source_->tables()[table].header;
    header.covered = covered_ * shift_.time_weight();
    if (shift_.was_capped()) header.capped = covered_;
    if (thinned_) header.thinned = covered_;

    const auto& lost = harvest_.losses.count[table];
    for (size_t cause = 0; cause < abi::LOSS_CAUSES; ++cause)
        if (lost[cause]) header.losses[kLossNames[cause]] = lost[cause];
    if (harvest_.misses[table].all) header.losses["recursion"] = harvest_.misses[table].all;
    header.uncounted =
        lost[abi::LOSS_TOTALS_FULL] + lost[abi::LOSS_UNTRACKED] + harvest_.misses[table].unmetered;
    return header;
}

void Channel::add_rows(size_t table, Table& rows, Assembly& assembly) {
    const TableSpec& spec = source_->tables()[table];
    Dictionary& dictionary = assembly.profile.dictionary;
    const auto labels_of = [&](const abi::series& series) {
        RowLabels labels{{"host"_label, assembly.host}};
        source_->describe(series, labels);
        return labels;
    };

    for (const abi::meter& meter : harvest_.meters) {
        if (meter.series.table != table ||
            (meter.measure.count | meter.measure.sum | meter.measure.bytes) == 0)
            continue;
        Measure measure = to_measure(meter.measure);
        for (uint32_t bucket = 0; spec.has_histogram && bucket < abi::HISTOGRAM_BUCKETS; ++bucket)
            measure.histogram.add(bucket, meter.buckets[bucket]);
        rows.totals[{.labels = dictionary.intern_row(labels_of(meter.series))}].merge(measure);
    }

    // The kernel has a slot for each bucket of a row.
    absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t, uint32_t, uint16_t>, RowKey> keys;
    for (const abi::sample_row& sample : harvest_.samples) {
        const abi::series& series = sample.series;
        if (series.table != table) continue;
        const auto [key, fresh] = keys.try_emplace(
            {sample.origin, sample.began, series.subject, series.detail, series.op});
        if (fresh) {
            RowLabels labels = labels_of(series);
            if (const auto known = origins_.find(sample.origin); known != origins_.end()) {
                const auto& [task, note, kernel, user] = known->second.origin;
                describe_task(task, assembly, labels);
                if (sample.began)
                    labels.emplace_back("began"_label, fmt::format("{:x}", sample.began));
                key->second.stack =
                    assembly.stacks.build({ProcessKey::of(task.space), kernel, user,
                                           task.interrupted != 0, task.truncated != 0});
                source_->describe_sample(
                    {series, known->second.origin, dictionary, key->second.stack}, labels);
            }
            key->second.labels = dictionary.intern_row(labels);
        }
        Measure measure = to_measure(sample.measure);
        measure.samples = sample.taken;
        if (spec.has_histogram && measure.count)
            measure.histogram.add(sample.bucket, measure.count);
        rows.samples[key->second].merge(measure);
    }
}

/// Marks what tickets refer to in one drain and sweeps a few later, by when the samples of the
/// tickets that the marking just missed have been published.
void Channel::forget_unused_origins() {
    if (marked_in_drain_) {
        if (drains_ - marked_in_drain_ < kDrainsAnOriginLasts) return;
        absl::erase_if(origins_, [&](const auto& entry) {
            return entry.second.last_drain < marked_in_drain_;
        });
        marked_in_drain_ = 0;
        prune_above_ = origins_.size() + 1024;
    } else if (origins_.size() > prune_above_) {
        for (const abi::ticket& ticket : source_->probe().tickets())
            if (const auto known = origins_.find(ticket.origin); known != origins_.end())
                known->second.last_drain = drains_;
        marked_in_drain_ = drains_;
    }
}

}  // namespace iolens
