#include "lib/profile/dictionary.h"

#include <algorithm>

namespace iolens {

StringId Dictionary::intern(std::string_view text) {
    return strings.intern(absl::string_view(text.data(), text.size()));
}

LabelSetId Dictionary::intern(LabelSet set) {
    std::ranges::sort(set);
    return label_sets.intern(std::move(set));
}

LabelSetId Dictionary::intern(const Labels& labels) {
    LabelSet set;
    for (const auto& [key, value] : labels)
        if (!value.empty()) set.emplace_back(intern(key), intern(value));
    return intern(std::move(set));
}

LabelSetId Dictionary::relabel(LabelSetId set, LabelName name, std::string_view value) {
    LabelSet labels = label_sets[set];
    const StringId key = intern(name);
    std::erase_if(labels, [&](const auto& label) { return label.first == key; });
    if (!value.empty()) labels.emplace_back(key, intern(value));
    return intern(std::move(labels));
}

const std::string& Dictionary::label(LabelSetId set, std::string_view key) const {
    for (const auto& [name, value] : label_sets[set])
        if (strings[name] == key) return strings[value];
    return strings[StringId{}];
}

}  // namespace iolens
