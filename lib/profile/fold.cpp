#include "lib/profile/fold.h"

#include <algorithm>
#include <optional>

#include "lib/profile/files.h"
#include "lib/profile/merge.h"
#include "lib/profile/slowest.h"

namespace iolens {
namespace {

using schema::Folds;

/// Without a `stack`, each row keeps its own.
Rows fold(const Rows& rare, Folds when, std::optional<StackId> stack, Dictionary& dictionary) {
    const std::vector<std::string> names =
        schema::labels_where([&](const schema::Label& label) { return label.folds == when; });
    const Names blanked(names.begin(), names.end());
    const StringId other = dictionary.intern(kOther);
    Rows folded;
    for (const auto& [key, measure] : rare) {
        LabelSet labels = dictionary.label_sets[key.labels];
        for (auto& [name, value] : labels)
            if (blanked.contains(dictionary.strings[name])) value = other;
        folded[{stack.value_or(key.stack), dictionary.intern(std::move(labels))}].merge(measure);
    }
    return folded;
}

/// Takes all but the heaviest out.
Rows take_rare(Rows& rows, size_t kept, const Dictionary& dictionary) {
    constexpr uint64_t kIdleDiscount = 1000;  // or threads that do nothing would outweigh all
    std::vector<std::pair<uint64_t, RowKey>> weights;
    weights.reserve(rows.size());
    for (const auto& [key, measure] : rows) {
        const bool idle = dictionary.label(key.labels, "state"_label) == "idle";
        weights.emplace_back(measure.sum / (idle ? kIdleDiscount : 1), key);
    }
    const auto first_rare = weights.begin() + static_cast<ptrdiff_t>(std::min(kept, rows.size()));
    std::ranges::nth_element(weights, first_rare, std::greater{});
    Rows rare;
    for (auto row = first_rare; row != weights.end(); ++row) rare.insert(rows.extract(row->second));
    return rare;
}

void fold_rare_rows(Rows& rows, size_t most, Dictionary& dictionary) {
    const auto put_back = [&](const Rows& folded) {
        for (const auto& [key, measure] : folded) rows[key].merge(measure);
    };
    put_back(fold(take_rare(rows, most / 2, dictionary), Folds::kBeforeStacks, {}, dictionary));
    constexpr size_t kRowsPerFile = 32;
    if (rows.size() > most) fold_rare_files(rows, most / kRowsPerFile, dictionary);
    if (rows.size() <= most) return;

    const StringId other = dictionary.intern(kOther);
    const StackId stack =
        dictionary.stacks.intern({dictionary.frames.intern({.module = other, .symbol = other})});
    Rows folded = fold(take_rare(rows, most, dictionary), Folds::kBeforeStacks, stack, dictionary);
    folded = fold(folded, Folds::kFirst, stack, dictionary);
    put_back(folded.size() > most ? fold(folded, Folds::kIfNeeded, stack, dictionary) : folded);
}

}  // namespace

void fold_rare_rows(Profile& profile, size_t most) {
    keep_slowest(profile);
    bool changed = false;
    for (Table& table : profile.tables) {
        if (table.samples.size() <= most || lists_slowest(table)) continue;
        changed = true;
        fold_rare_rows(table.samples, most, profile.dictionary);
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
