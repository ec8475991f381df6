#include "tests/unit/scenes.h"

#include "lib/profile/table_spec.h"
#include "tests/support/shell.h"
#include "tests/unit/sample_profile.h"

namespace iolens::test {

MadeUp::MadeUp(Time start)
    : profile{{{{start, start + absl::Seconds(10)}}, {{"db1", "6.1.0"}}, absl::Seconds(10)}} {
    for (const char* name : {"cpu", "block", "block.stage", "offcpu", "lock"}) table(name);
}

Table& MadeUp::table(const std::string& name) {
    const auto known = std::ranges::find(profile.tables, name, &Table::name);
    if (known != profile.tables.end()) return *known;
    TableHeader header = table_named(name).header;
    if (header.unit.empty()) header.unit = "ns";
    header.covered = absl::Seconds(10);
    return profile.add_table(header);
}

MadeUp& MadeUp::add(const std::string& name, const std::string& stack, Labels labels,
                    double per_second, double each, double bytes) {
    Table& table = this->table(name);
    Measure measure{.count = static_cast<uint64_t>(10 * per_second),
                    .sum = static_cast<uint64_t>(10 * per_second * each),
                    .max = static_cast<uint64_t>(each),
                    .samples = 100,
                    .bytes = static_cast<uint64_t>(10 * per_second * bytes)};
    measure.histogram.add(Histogram::index_of(measure.max), measure.count);
    Dictionary& dictionary = profile.dictionary;
    labels.emplace_back("host", "db1");
    table.samples[{stack_of(dictionary, stack), dictionary.intern(labels)}].merge(measure);
    std::erase_if(labels,
                  [&](const auto& label) { return !table.total_labels.contains(label.first); });
    if (name == "block") table.totals[{.labels = dictionary.intern(labels)}].merge(measure);
    return *this;
}

MadeUp& MadeUp::runs(const std::string& comm, double cpus) {
    return add("cpu", "main", {{"comm", comm}, {"pid", comm}}, 50 * cpus, 20e6);
}

MadeUp& MadeUp::spins(const std::string& comm, const std::string& lock, const std::string& caller,
                      double per_second, double each_ns) {
    return add(
        "lock", "main;k:" + caller + ";k:_raw_spin_lock;k:__pv_queued_spin_lock_slowpath",
        {{"comm", comm}, {"pid", comm}, {"class", lock}, {"lock", lock}, {"type", "spinlock"}},
        per_second, each_ns);
}

Diagnosis MadeUp::explain(const std::vector<Condition>& where) const {
    return must(diagnose({&profile, 1}, {}, where));
}

std::vector<std::string> MadeUp::causes(const std::vector<Condition>& where) const {
    std::vector<std::string> found;
    for (const Finding& finding : explain(where).findings) found.push_back(finding.cause);
    return found;
}

}  // namespace iolens::test
