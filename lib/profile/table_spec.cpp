#include "lib/profile/table_spec.h"

namespace iolens {

TableSpec TableSpec::of(const schema::Table& declared) {
    TableHeader header{std::string(declared.name), std::string(declared.event),
                       std::string(declared.unit)};
    const auto add = [&](const auto& labels) {
        for (const auto& label : labels) header.labels.emplace(label);
    };
    add(schema::labels_of(schema::Scope::kHost));
    if (declared.of_devices) add(schema::kDeviceLabels);
    add(declared.labels);
    if (declared.has_totals) header.total_labels = header.labels;
    add(schema::labels_of(schema::Scope::kTask));
    add(declared.sample_labels);
    if (declared.of_files) add(schema::kFileLabels);
    if (declared.of_slowest) add(schema::kSlowLabels);
    return {std::move(header), declared.has_histogram};
}

TableSpec table_named(std::string_view name) {
    if (const schema::Table* declared = find_declared(schema::kTables, name))
        return TableSpec::of(*declared);
    if (!name.starts_with(kFunctionPrefix)) return TableSpec::of({name, name});
    return TableSpec::of(
        {.name = name, .event = name, .unit = "ns", .has_totals = true, .has_histogram = true});
}

}  // namespace iolens
