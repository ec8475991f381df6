#include "lib/profile/files.h"

#include "lib/profile/fold.h"
#include "lib/profile/slowest.h"

namespace iolens {
namespace {

using Weights = absl::flat_hash_map<std::string, uint64_t>;

bool is_folded(std::string_view file) {
    return file.ends_with(kOther);
}

std::string folded_further(std::string_view file) {
    std::string_view directory = directory_of(file);
    if (is_folded(file) && directory != "/") directory = directory_of(directory);
    if (directory.empty()) return std::string(kOther);
    return fmt::format("{}/{}", directory == "/" ? "" : directory, kOther);
}

/// Of those that are folded, or of those that are not.
std::vector<std::string> all_but_heaviest(const Weights& files, bool folded, size_t kept) {
    std::vector<std::pair<uint64_t, std::string>> ranked;
    for (const auto& [file, weight] : files)
        if (is_folded(file) == folded && !directory_of(file).empty())
            ranked.emplace_back(weight, file);
    std::ranges::sort(ranked, std::greater{});
    std::vector<std::string> rare;
    for (auto& [weight, file] : ranked | std::views::drop(kept)) rare.push_back(std::move(file));
    return rare;
}

/// The new name of each file that gets one. That may have a newer one in turn.
absl::flat_hash_map<std::string, std::string> plan_folds(Weights files, size_t most) {
    absl::flat_hash_map<std::string, std::string> into;
    const auto fold = [&](const std::string& file) {
        const uint64_t weight = files.extract(file).mapped();
        files[into[file] = folded_further(file)] += weight;
    };
    std::ranges::for_each(all_but_heaviest(files, false, most), fold);
    const auto depth = [](const std::string& file) { return std::ranges::count(file, '/'); };
    for (std::vector<std::string> rare; !(rare = all_but_heaviest(files, true, most)).empty();) {
        const auto deepest = depth(std::ranges::max(rare, {}, depth));
        if (deepest == 1) break;
        for (const std::string& file : rare)
            if (depth(file) == deepest) fold(file);
    }
    return into;
}

}  // namespace

std::string_view directory_of(std::string_view file) {
    const size_t slash = file.rfind('/');
    return slash == file.npos ? "" : file.substr(0, std::max<size_t>(slash, 1));
}

void fold_rare_files(Rows& rows, size_t most, Dictionary& dictionary) {
    if (rows.size() <= most) return;
    Weights files;
    for (const auto& [key, measure] : rows)
        files[dictionary.label(key.labels, "file"_label)] +=
            measure.sum + measure.bytes + measure.count;
    const auto into = plan_folds(std::move(files), most);
    if (into.empty()) return;
    for (const auto& [key, measure] : std::exchange(rows, {})) {
        const std::string& own = dictionary.label(key.labels, "file"_label);
        const std::string* file = &own;
        for (auto next = into.find(*file); next != into.end(); next = into.find(*file))
            file = &next->second;
        LabelSetId labels = key.labels;
        if (file != &own)
            labels = dictionary.relabel(dictionary.relabel(labels, "file"_label, *file),
                                        "dir"_label, directory_of(*file));
        rows[{key.stack, labels}].merge(measure);
    }
}

void fold_rare_files(Profile& profile, size_t most) {
    for (Table& table : profile.tables)
        if (table.labels.contains("dir"_label) && !lists_slowest(table))
            fold_rare_files(table.samples, most, profile.dictionary);
}

}  // namespace iolens
