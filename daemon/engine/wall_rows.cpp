#include "daemon/engine/wall_rows.h"

#include <cmath>

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include "daemon/engine/source.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

/// Parts in the proportions of `weights`, which add up to `whole` exactly.
std::vector<uint64_t> divide(uint64_t whole, const std::vector<double>& weights) {
    double left = 0;
    for (const double weight : weights) left += weight;
    std::vector<uint64_t> parts;
    for (const double weight : weights) {
        const bool last = parts.size() + 1 == weights.size();
        const auto part = static_cast<uint64_t>(static_cast<double>(whole) * weight / left);
        whole -= parts.emplace_back(last ? whole : std::min(part, whole));
        left = std::max(left - weight, 1.0);
    }
    return parts;
}

class SleepSharer {
  public:
    SleepSharer(Harvest& harvest, SleepSharing& sharing) : harvest_(harvest), sharing_(sharing) {
        for (size_t i = 0; i < harvest.origins.size(); ++i)
            origins_[harvest.origins[i].task.id] = i;
    }

    void add_clue(const abi::sample_row& row) {
        const abi::origin* task = task_of(row);
        if (!task || row.measure.sum == 0) return;
        by_thread_[{task->tid, row.series.op}].add(row);
        by_name_[{from_buffer(task->comm), task->cgroup, row.series.op}].add(row);
    }

    void share_out(abi::sample_row rest) {
        rest.measure.unended = 0;
        const abi::origin* task = task_of(rest);
        const auto own = task ? by_thread_.find({task->tid, rest.series.op}) : by_thread_.end();
        const auto akin =
            task ? by_name_.find({from_buffer(task->comm), task->cgroup, rest.series.op})
                 : by_name_.end();
        if (own != by_thread_.end())
            fit(own->second, rest.measure.sum);
        else if (akin != by_name_.end())
            harvest_.samples.push_back(borrow(akin->second, rest));
        else if (const Clues* earlier = task ? earlier_clues(task->tid, rest.series.op) : nullptr)
            fit(*earlier, rest.measure.sum);
        else
            harvest_.samples.push_back(rest);
    }

    void remember_clues() {
        constexpr size_t kDrains = 3;
        static_assert(kDrains < kDrainsAnOriginLasts);
        for (auto& [thread, clues] : by_thread_)
            for (abi::sample_row& row : clues.rows) row.taken = 0;
        sharing_.earlier.push_front(std::move(by_thread_));
        sharing_.earlier.resize(kDrains);
    }

  private:
    const Clues* earlier_clues(uint32_t tid, uint16_t state) const {
        for (const CluesByThread& drain : sharing_.earlier)
            if (const auto clues = drain.find({tid, state}); clues != drain.end())
                return &clues->second;
        return nullptr;
    }

    const abi::origin* task_of(const abi::sample_row& row) const {
        const auto known = origins_.find(row.origin);
        return known == origins_.end() ? nullptr : &harvest_.origins[known->second].task;
    }

    static abi::sample_row resized(abi::sample_row clue, uint64_t time) {
        abi::measure& measure = clue.measure;
        measure.count = std::llround(static_cast<double>(measure.count) *
                                     static_cast<double>(time) / static_cast<double>(measure.sum));
        measure.sum = time;
        measure.unended = 0;
        clue.series.subject = abi::PART_ENDED;
        return clue;
    }

    void fit(const Clues& clues, uint64_t time) {
        const std::vector<uint64_t> parts = divide(time, clues.weights);
        for (size_t i = 0; i < parts.size(); ++i)
            harvest_.samples.push_back(resized(clues.rows[i], parts[i]));
    }

    abi::sample_row borrow(const Clues& clues, const abi::sample_row& rest) {
        const size_t chosen = std::discrete_distribution<size_t>(
            clues.weights.begin(), clues.weights.end())(sharing_.random);
        abi::sample_row row = resized(clues.rows[chosen], rest.measure.sum);
        Origin origin = harvest_.origins[origins_.at(row.origin)];
        const abi::origin lender = std::exchange(origin.task, *task_of(rest));
        origin.task.space = lender.space;
        origin.task.truncated = lender.truncated;
        origin.task.id = row.origin =
            absl::Hash<std::pair<uint64_t, uint64_t>>()({rest.origin, lender.id});
        std::ranges::fill(origin.note, std::byte{});  // the lender's waker is not this thread's
        harvest_.origins.push_back(std::move(origin));
        row.taken = 0;
        return row;
    }

    Harvest& harvest_;
    SleepSharing& sharing_;
    absl::flat_hash_map<uint64_t, size_t> origins_;
    CluesByThread by_thread_;
    absl::flat_hash_map<std::tuple<std::string, uint64_t, uint16_t>, Clues> by_name_;
};

}  // namespace

void share_out_sleep(Harvest& harvest, SleepSharing& sharing) {
    SleepSharer sharer(harvest, sharing);
    std::vector<abi::sample_row> rests;
    std::array<uint64_t, abi::THREAD_STATES> totals{};
    std::erase_if(harvest.samples, [&](const abi::sample_row& row) {
        if (row.series.table != abi::WALL) return false;
        const uint64_t part = row.series.subject;
        if (part == abi::PART_CLUE)
            sharer.add_clue(row);
        else
            totals.at(row.series.op) += row.measure.sum;
        if (part == abi::PART_REST) rests.push_back(row);
        return part == abi::PART_CLUE || part == abi::PART_REST;
    });
    for (const abi::sample_row& rest : rests) sharer.share_out(rest);
    sharer.remember_clues();

    for (uint16_t state = 0; state < abi::THREAD_STATES; ++state)
        harvest.meters.push_back(
            {.measure = {.sum = totals[state]}, .series = {.op = state, .table = abi::WALL}});
    auto& losses = harvest.losses.count[abi::WALL];
    losses[abi::LOSS_TOTALS_FULL] += std::exchange(losses[abi::LOSS_SAMPLES_FULL], 0);
}

void move_clues(Harvest& from, Harvest& to) {
    absl::flat_hash_set<uint64_t> origins;
    std::erase_if(from.samples, [&](const abi::sample_row& row) {
        const uint64_t part = row.series.subject;
        if (row.series.table != abi::WALL || (part != abi::PART_CLUE && part != abi::PART_REST))
            return false;
        origins.insert(to.samples.emplace_back(row).origin);
        return true;
    });
    std::ranges::copy_if(from.origins, std::back_inserter(to.origins),
                         [&](const Origin& origin) { return origins.contains(origin.task.id); });
}

void add_running_stacks(Profile& profile) {
    const auto wall = std::ranges::find(profile.tables, "wall"_table, &Table::name);
    if (wall == profile.tables.end()) return;
    Dictionary& dictionary = profile.dictionary;
    absl::flat_hash_map<std::string_view, std::pair<std::vector<StackId>, std::vector<double>>>
        seen;
    if (const Table* cpu = profile.find("cpu"_table))
        for (const auto& [key, measure] : cpu->samples) {
            auto& [stacks, weights] = seen[dictionary.label(key.labels, "tid"_label)];
            stacks.push_back(key.stack);
            weights.push_back(static_cast<double>(std::max<uint64_t>(measure.sum, 1)));
        }

    for (const auto& [key, measure] : std::exchange(wall->samples, {})) {
        const std::string& wait = dictionary.label(key.labels, "wait"_label);
        const auto ran =
            wait == "running" ? seen.find(dictionary.label(key.labels, "tid"_label)) : seen.end();
        if (ran != seen.end()) {
            const auto& [stacks, weights] = ran->second;
            const std::vector<uint64_t> parts = divide(measure.sum, weights);
            for (size_t i = 0; i < parts.size(); ++i)
                wall->samples[{stacks[i], key.labels}].merge({.sum = parts[i], .samples = 1});
            continue;
        }
        const StringId name =
            key.stack == StackId{} ? dictionary.intern('[' + wait + ']') : StringId{};
        const StackId stack =
            name == StringId{} ? key.stack
                               : dictionary.stacks.intern(
                                     {dictionary.frames.intern({.module = name, .symbol = name})});
        wall->samples[{stack, key.labels}].merge(measure);
    }
}

}  // namespace iolens
