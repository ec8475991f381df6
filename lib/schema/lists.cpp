#include "lib/schema/lists.h"

namespace iolens::schema {

std::vector<std::string> events() {
    std::vector<std::string> names;
    for (const Table& table : kTables)
        if (table.name == table.event) names.emplace_back(table.name);
    return names;
}

std::vector<std::string> labels_where(const std::function<bool(const Label&)>& test) {
    std::vector<std::string> names;
    for (const Label& label : kLabels)
        if (test(label)) names.emplace_back(label.name);
    return names;
}

std::vector<std::string> labels_of(Scope scope) {
    return labels_where([&](const Label& label) { return label.scope == scope; });
}

}  // namespace iolens::schema
