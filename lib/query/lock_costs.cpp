#include "lib/query/lock_costs.h"

#include "lib/query/layers.h"
#include "lib/query/samples.h"

namespace iolens {
namespace {

constexpr double kWholeCpu = 1e9;
constexpr double kBounceNs = 2'000;
constexpr uint64_t kLongestHoldNs = 10'000;

// Of a command's CPU time. Any busy pipeline of threads meets on the locks of its hand-offs.
constexpr double kLeastShare = 0.03;
constexpr double kLeastShareOfHandOffs = 0.2;

/// Nanoseconds per second.
class CpuUse {
  public:
    explicit CpuUse(const Profile& profile) {
        const Table* cpu = profile.find("cpu"_table);
        if (!cpu || cpu->tells_time_for() <= Duration()) return;
        unseen_ = 0;
        for (const auto& [key, measure] : cpu->samples)
            by_command_[profile.dictionary.label(key.labels, "comm"_label)] +=
                static_cast<double>(cpu->nanoseconds(measure)) /
                absl::ToDoubleSeconds(cpu->tells_time_for());
    }

    double of(const std::string& command) const {
        const auto use = by_command_.find(command);
        return use == by_command_.end() ? unseen_ : use->second;
    }

  private:
    std::map<std::string, double> by_command_;
    double unseen_ = 2 * kWholeCpu;  // without samples, the fewest CPUs that can contend
};

/// One command's, on one lock.
struct Spins {
    Measure all;
    uint64_t bounces = 0;
    uint64_t hand_offs = 0;
    bool paravirtual = false;

    void add(const Dictionary& dictionary, RowKey key, const Measure& measure) {
        all.merge(measure);
        paravirtual |= spins_paravirtually(dictionary, key.stack);
        // Handing off work, or its completion, moves the line whether or not anyone has to spin.
        if (dictionary.label(key.labels, "class"_label) == "rq_lock" ||
            spins_to_hand_off(dictionary, key.stack))
            hand_offs += measure.count;
        else if (is_of_a_program(dictionary, key) && !is_in_interrupt(dictionary, key.stack))
            bounces += measure.count;
    }

    void charge(double seconds, double cpu, LockCost& cost) const {
        const double least =
            cpu * (2 * hand_offs > all.count ? kLeastShareOfHandOffs : kLeastShare);
        // One long spin is no contention.
        const double timed = static_cast<double>(all.sum - std::min(all.max, all.sum)) / seconds;
        // A virtual CPU also spins while the hypervisor does not run the holder's. Such spins are
        // few and long.
        const double usual =
            static_cast<double>(all.count * std::min(all.quantile(0.5), kLongestHoldNs)) / seconds;
        const double certain = paravirtual && timed < kWholeCpu ? std::min(usual, timed) : timed;
        const double bouncing = kBounceNs * static_cast<double>(bounces) / seconds;

        const double counted = certain >= least ? certain : 0;
        cost.spinning += counted;
        if (timed >= least) cost.stolen += timed - counted;
        if (bouncing >= least) cost.bouncing += bouncing;
    }
};

}  // namespace

bool is_spinlock(std::string_view type) {
    return type == "spinlock" || type.starts_with("rwlock:");
}

std::map<std::vector<std::string>, LockCost> lock_costs(const Profile& profile,
                                                        const std::vector<Condition>& where,
                                                        const std::vector<std::string>& keys) {
    std::map<std::vector<std::string>, LockCost> costs;
    const StatusOr<Samples> waits =
        select_samples(profile, ReportSpec::flat("lock"_table, where, {"symbol"_label}));
    if (!waits.ok() || waits->table.covered <= Duration()) return costs;
    const double seconds = absl::ToDoubleSeconds(waits->table.covered);
    const Dictionary& dictionary = profile.dictionary;

    std::map<std::pair<LockCost*, std::string>, Spins> spins;
    for (const Samples::Row& row : waits->rows) {
        const auto label = [&](std::string_view name) {
            return dictionary.label(row.key.labels, name);
        };
        std::vector<std::string> values;
        std::ranges::transform(keys, std::back_inserter(values), label);
        LockCost& cost = costs[values];
        if (is_spinlock(label("type"_label)))
            spins[{&cost, label("comm"_label)}].add(dictionary, row.key, *row.measure);
        else
            cost.asleep += static_cast<double>(row.measure->sum) / seconds;
    }
    const CpuUse cpu(profile);
    for (const auto& [whose, some] : spins)
        some.charge(seconds, cpu.of(whose.second), *whose.first);
    return costs;
}

}  // namespace iolens
