#include "daemon/facts/fact_keeper.h"

#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr size_t kMostProcesses = 64;
constexpr std::chrono::milliseconds kPatience{100};

RowKey key_of(const Fact& fact, const std::string& value, const std::string& host,
              Dictionary& dictionary) {
    return {.labels = dictionary.intern_row({{"host"_label, host},
                                             {"fact"_label, fact.name},
                                             {"cgroup"_label, fact.cgroup},
                                             {"pid"_label, fact.pid},
                                             {"device"_label, fact.device},
                                             {"mount"_label, fact.mount},
                                             {"value"_label, value}})};
}

}  // namespace

void FactKeeper::note_busy(const Table& wall, const Dictionary& dictionary) {
    for (const auto& [key, measure] : wall.samples) {
        const auto label = [&](LabelName name) -> auto& {
            return dictionary.label(key.labels, name);
        };
        if (label("state"_label) != "idle" && label("kind"_label) == "user" &&
            label("pid"_label) != kOther)
            busy_[label("pid"_label)] += measure.sum;
    }
}

void FactKeeper::ask() {
    std::vector<std::pair<uint64_t, std::string>> ranked;
    for (const auto& [pid, time] : std::exchange(busy_, {})) ranked.emplace_back(time, pid);
    std::ranges::sort(ranked, std::greater{});
    std::vector<std::string> pids;
    for (const auto& [time, pid] : ranked | std::views::take(kMostProcesses)) {
        pids.push_back(pid);
        // Readings can follow each other at once, with nothing between them.
        if (time > 1) busy_[pid] = time / 2;
    }
    if (reading_.valid()) return;
    const auto task =
        std::make_shared<std::packaged_task<Facts()>>([pids] { return read_facts(pids); });
    if (reader_.post([task] { (*task)(); })) reading_ = task->get_future();
    just_asked_ = true;
}

void FactKeeper::collect() {
    const auto patience =
        std::exchange(just_asked_, false) ? kPatience : std::chrono::milliseconds();
    if (!reading_.valid() || reading_.wait_for(patience) != std::future_status::ready) return;
    news_ = reading_.get();
    const Duration now = monotonic_time();
    in_force_ = now - std::exchange(read_at_, now);
    // A counter that was not read last time grew at who knows what time.
    const std::map<Fact, uint64_t> before = std::exchange(last_, news_.counters);
    for (auto& [fact, count] : news_.counters) {
        const auto known = before.find(fact);
        count = known == before.end() ? 0 : count - std::min(count, known->second);
    }
}

void FactKeeper::add_counters(Table& table, Dictionary& dictionary, const std::string& host) {
    for (const auto& [fact, growth] : std::exchange(news_.counters, {}))
        if (growth)
            table.samples[key_of(fact, "", host, dictionary)].merge({.sum = growth, .samples = 1});
}

void FactKeeper::add_settings(Table& table, Dictionary& dictionary, const std::string& host) {
    const uint64_t time = absl::ToInt64Nanoseconds(in_force_);
    for (const auto& [fact, value] : std::exchange(news_.settings, {}))
        table.samples[key_of(fact, value, host, dictionary)].merge({.sum = time, .samples = 1});
}

}  // namespace iolens
