#include "lib/profile/fold.h"

#include <algorithm>

#include "lib/profile/merge.h"

namespace iolens {
namespace {

using schema::Folds;

Rows fold(const Rows& rare, Folds when, Dictionary& dictionary) {
    const std::vector<std::string> names =
        schema::labels_where([&](const schema::Label& label) { return label.folds == when; });
    const Names blanked(names.begin(), names.end());
    const StringId other = dictionary.intern(kOther);
    const StackId stack =
        dictionary.stacks.intern({dictionary.frames.intern({.module = other, .symbol = other})});
    Rows folded;
    for (const auto& [key, measure] : rare) {
        LabelSet labels = dictionary.label_sets[key.labels];
        for (auto& [name, value] : labels)
            if (blanked.contains(dictionary.strings[name])) value = other;
        folded[{stack, dictionary.intern(std::move(labels))}].merge(measure);
    }
    return folded;
}

}  // namespace

void fold_rare_rows(Profile& profile, size_t most) {
    bool changed = false;
    for (Table& table : profile.tables) {
        if (table.samples.size() <= most) continue;
        changed = true;
        std::vector<std::pair<uint64_t, RowKey>> weights;
        weights.reserve(table.samples.size());
        for (const auto& [key, measure] : table.samples) weights.emplace_back(measure.sum, key);
        const auto first_rare = weights.begin() + static_cast<ptrdiff_t>(most);
        std::ranges::nth_element(weights, first_rare, std::greater{});

        Rows rare;
        for (auto row = first_rare; row != weights.end(); ++row)
            rare.insert(table.samples.extract(row->second));
        Rows folded = fold(rare, Folds::kFirst, profile.dictionary);
        if (folded.size() > most) folded = fold(folded, Folds::kIfNeeded, profile.dictionary);
        for (const auto& [key, measure] : folded) table.samples[key].merge(measure);
    }

    // A dictionary never forgets, so a profile that is folded again and again needs a new one.
    const Dictionary& dictionary = profile.dictionary;
    if (!changed ||
        std::max(dictionary.stacks.size(), dictionary.label_sets.size()) < 2 * profile.row_count())
        return;
    Profile compact;
    merge(compact, profile);
    profile = std::move(compact);
}

}  // namespace iolens
