#include "daemon/engine/channel.h"

#include <algorithm>
#include <cstring>

#include "lib/base/text.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

constexpr const char* kLossNames[abi::LOSS_CAUSES] = {
    "totals_full",    "samples_full", "stacks_full", "stack_failed",
    "in_flight_full", "untimed",      "untracked",   "folded"};

Measure to_measure(const abi::measure& measure) {
    return {.count = measure.count,
            .sum = measure.sum,
            .max = measure.max,
            .bytes = measure.bytes,
            .errors = measure.errors,
            .unended = measure.unended};
}

/// All that only the task itself could give.
void take_user_side(const Origin& from, Origin& to) {
    to.user = from.user;
    to.task.space = from.task.space;
    to.task.stash = from.task.stash;
    to.task.truncated = from.task.truncated;
    to.task.has_title = from.task.has_title;
    std::ranges::copy(from.task.title, to.task.title);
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

void Channel::harvest(const KernelSymbols& symbols, Namers& namers, UserStacks& stacks) {
    ++drains_;
    harvest_ = source_->probe().harvest();
    source_->update(harvest_, symbols);
    shift_.weigh(harvest_);
    spent_.time += absl::Nanoseconds(harvest_.losses.capture_ns);
    if (source_->has_budget()) spent_.stacks += harvest_.losses.captures;

    const auto use = [&](KnownOrigin& known) {
        const Origin& origin = known.origin;
        if (std::exchange(known.last_drain, drains_) != drains_ && !origin.user.empty())
            stacks.to_name[ProcessKey::of(origin.task.space)].push_back(&origin.user);
    };
    for (Origin& origin : harvest_.origins) {
        if (const auto earlier = origins_.find(origin.task.user_stack_of);
            earlier != origins_.end())
            take_user_side(earlier->second.origin, origin);
        namers.titles.learn(origin.task);
        if (origin.file) namers.files.learn(*origin.file);
        KnownOrigin& known = origins_[origin.task.id];
        known.origin = std::move(origin);
        use(known);
        if (known.origin.task.stash) stacks.to_complete.push_back(&known.origin);
    }
    const auto use_those_of = [&](const auto& rows) {
        for (const auto& row : rows)
            if (const auto known = origins_.find(row.origin); known != origins_.end())
                use(known->second);
    };
    use_those_of(harvest_.samples);
    // An interrupt can tear a record in the log, before Linux 6.1.
    for (const auto& sample : harvest_.samples)
        if (sample.origin && !origins_.contains(sample.origin))
            ++harvest_.losses.count[sample.series.table][abi::LOSS_STACKS_FULL];
    use_those_of(harvest_.slowest);
}

void Channel::publish(Assembly& assembly) {
    for (size_t table = 0; table < source_->tables().size(); ++table) {
        const TableHeader described = header(table);
        if (!events_.contains(described.event)) continue;
        for (const auto& [cause, count] : described.losses)
            losses_[described.event][cause] += count;
        Table& rows = assembly.profile.add_table(described);
        add_rows(table, rows, assembly);
        add_slowest(table, rows, assembly);
        source_->finish(rows, assembly.profile.dictionary, assembly.host);
    }
    harvest_ = {};
    forget_unused_origins();
}

void Channel::complete(Profile& profile) {
    if (!events_.empty()) source_->complete(profile);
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

RowLabels Channel::labels_of(const abi::series& series, const Assembly& assembly) {
    RowLabels labels{{"host"_label, assembly.host}};
    source_->describe(series, labels);
    return labels;
}

StackId Channel::describe_origin(uint64_t id, const abi::series& series, Assembly& assembly,
                                 RowLabels& labels) {
    const auto known = origins_.find(id);
    if (known == origins_.end()) return {};
    const auto& [task, note, kernel, user, file] = known->second.origin;
    const Dictionary& dictionary = assembly.profile.dictionary;
    describe_task(task, settings_.names, assembly.namers, labels);
    const StackId stack = assembly.stacks.build(
        {ProcessKey::of(task.space), kernel, user, task.interrupted != 0, task.truncated != 0});
    const std::string path =
        !file ? ""
              : describe_file(
                    *file, settings_.names, source_->tables()[series.table].header,
                    file->kind == abi::FILE_SYSTEM_OWN && writes_a_journal(dictionary, stack),
                    assembly.namers.files, labels);
    source_->describe_sample({series, known->second.origin, dictionary, stack, path}, labels);
    return stack;
}

void Channel::add_slowest(size_t table, Table& rows, Assembly& assembly) {
    const Time boot = wall_time() - monotonic_time();
    for (const SlowOperation& slow : harvest_.slowest) {
        if (slow.series.table != table) continue;
        RowLabels labels = labels_of(slow.series, assembly);
        describe_slow(slow, settings_.names, boot, labels);
        const StackId stack = describe_origin(slow.origin, slow.series, assembly, labels);
        if (std::ranges::count(labels, "file"_label, &RowLabels::value_type::first) == 0)
            describe_file(slow.file, settings_.names, rows, false, assembly.namers.files, labels);
        rows.samples[{stack, assembly.profile.dictionary.intern_row(labels)}] = {
            .count = 1,
            .sum = slow.duration,
            .max = slow.duration,
            .samples = 1,
            .bytes = slow.bytes,
            .errors = slow.failed};
    }
}

void Channel::add_rows(size_t table, Table& rows, Assembly& assembly) {
    const TableSpec& spec = source_->tables()[table];
    Dictionary& dictionary = assembly.profile.dictionary;

    for (const abi::meter& meter : harvest_.meters) {
        if (meter.series.table != table ||
            (meter.measure.count | meter.measure.sum | meter.measure.bytes) == 0)
            continue;
        Measure measure = to_measure(meter.measure);
        for (uint32_t bucket = 0; spec.has_histogram && bucket < abi::HISTOGRAM_BUCKETS; ++bucket)
            measure.histogram.add(bucket, meter.buckets[bucket]);
        rows.totals[{.labels = dictionary.intern_row(labels_of(meter.series, assembly))}].merge(
            measure);
    }

    // The kernel has a slot for each bucket of a row.
    absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t, uint32_t, uint16_t>, RowKey> keys;
    for (const abi::sample_row& sample : harvest_.samples) {
        const abi::series& series = sample.series;
        if (series.table != table) continue;
        const auto [key, fresh] = keys.try_emplace(
            {sample.origin, sample.began, series.subject, series.detail, series.op});
        if (fresh) {
            RowLabels labels = labels_of(series, assembly);
            key->second.stack = describe_origin(sample.origin, series, assembly, labels);
            if (sample.began && origins_.contains(sample.origin))
                labels.emplace_back("began"_label, fmt::format("{:x}", sample.began));
            key->second.labels = dictionary.intern_row(labels);
        }
        Measure measure = to_measure(sample.measure);
        measure.samples = sample.taken;
        if (spec.has_histogram && sample.bucket < abi::HISTOGRAM_BUCKETS)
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
