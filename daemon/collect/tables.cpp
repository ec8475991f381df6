#include "daemon/collect/tables.h"

namespace iolens {

TableHeader TableSpec::header() const {
    TableHeader header{name, event, unit, labels};
    header.labels.insert("host");
    if (has_totals) header.total_labels = header.labels;
    header.labels.insert({"comm", "pid", "kind", "cgroup", "unit", "container"});
    header.labels.insert(sample_labels.begin(), sample_labels.end());
    return header;
}

std::vector<TableSpec> block_tables() {
    const auto labels = [](Names more) {
        more.insert({"device", "kname", "partition", "level", "multipath", "op"});
        return more;
    };
    return {{"block", "block", "ns", labels({}), true, true},
            {"block.stuck", "block", "ns", labels({"since", "request"})},
            {"block.stage", "block.stage", "ns", labels({"stage", "by"}), false, true},
            {"block.size", "block.stage", "bytes", labels({}), true, true},
            {"block.action", "block.stage", "events", labels({"action"}), true}};
}

std::vector<TableSpec> sleep_tables() {
    return {{"offcpu", "offcpu", "ns", {"state", "syscall"}, true, true},
            {"futex", "futex", "ns", {"type"}, true, true, {"lock", "class", "caller"}}};
}

std::vector<TableSpec> lock_tables() {
    return {{"lock", "lock", "ns", {"type"}, true, true, {"lock", "class", "caller", "holder"}},
            {"lock.holder", "lock", "ns", {"type", "state"}, false, false, {"lock", "class"}}};
}

TableSpec table_named(const std::string& name) {
    for (const auto& tables : {block_tables(), sleep_tables(), lock_tables()})
        if (const auto table = std::ranges::find(tables, name, &TableSpec::name);
            table != tables.end())
            return *table;
    if (name == "aio") return {name, name, "ns", {"op"}, true, true};
    if (name == "uring") return {name, name, "ns", {"op", "punted"}, true, true};
    if (name.starts_with(kFunctionPrefix)) return {name, name, "ns", {}, true, true};
    return {name, name};
}

}  // namespace iolens
