#include "lib/profile/slowest.h"

#include "lib/schema/tables.h"

namespace iolens {
namespace {

void keep_slowest(Table& table, const Dictionary& dictionary) {
    std::vector<std::pair<uint64_t, RowKey>> slowest;
    for (const auto& [key, measure] : table.samples) slowest.emplace_back(measure.max, key);
    std::ranges::sort(slowest, std::greater{});

    const LabelName kind = table.event == "block"_event   ? "device"_label
                           : table.event == "fsync"_event ? "mount"_label
                                                          : "syscall"_label;
    absl::flat_hash_map<std::string_view, size_t> of_host;
    absl::flat_hash_map<std::array<std::string_view, 3>, size_t> of_kind;
    std::vector<std::tuple<size_t, size_t, RowKey>> others;  // by rank in their kind
    for (const auto& [duration, key] : slowest) {
        const std::string& host = dictionary.label(key.labels, "host"_label);
        const size_t rank = of_kind[{host, dictionary.label(key.labels, kind),
                                     dictionary.label(key.labels, "tree"_label)}]++;
        if (of_host[host]++ >= kSlowestKept) others.emplace_back(rank, others.size(), key);
    }
    std::ranges::sort(others);
    of_host.clear();
    for (const auto& [rank, order, key] : others)
        if (rank >= kSlowestKept ||
            of_host[dictionary.label(key.labels, "host"_label)]++ >= 2 * kSlowestKept)
            table.samples.erase(key);
}

}  // namespace

bool lists_slowest(const TableHeader& table) {
    const schema::Table* declared = find_declared(schema::kTables, table.name);
    return declared && declared->of_slowest;
}

void keep_slowest(Profile& profile) {
    for (Table& table : profile.tables)
        if (lists_slowest(table)) keep_slowest(table, profile.dictionary);
}

}  // namespace iolens
