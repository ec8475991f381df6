#include "lib/profile/waits.h"

#include "lib/profile/fold.h"

namespace iolens {
namespace {

/// A lock can change hands during one wait, and each holder answers for its own time.
RowKey with_holder_of(RowKey part, RowKey key, Dictionary& dictionary) {
    for (const LabelName name : {"holder"_label, "holder_tid"_label})
        if (const std::string own = dictionary.label(part.labels, name); !own.empty())
            key.labels = dictionary.relabel(key.labels, name, own);
    return key;
}

void join_waits(Rows& rows, Dictionary& dictionary) {
    using Wait = std::array<std::string_view, 3>;
    absl::flat_hash_map<Wait, std::vector<RowKey>> waits;
    for (const auto& [key, measure] : rows)
        if (const std::string& began = dictionary.label(key.labels, "began"_label);
            !began.empty() && began != kOther)
            waits[{dictionary.label(key.labels, "host"_label),
                   dictionary.label(key.labels, "tid"_label), began}]
                .push_back(key);

    const auto is_end = [&](RowKey part) { return rows.at(part).count > 0; };
    for (auto& [wait, parts] : waits) {
        if (std::ranges::none_of(parts, is_end)) continue;
        // So an end that names no holder takes the one that was waited for longest.
        std::ranges::sort(parts, std::greater(), [&](RowKey part) {
            return std::pair(rows.at(part).sum, dictionary.label(part.labels, "holder_tid"_label));
        });
        RowKey end = *std::ranges::find_if(parts, is_end);
        // A lock's holder is the other way round: only a wait that goes on has one.
        // Its page may be gone by the end, and with that its file.
        for (const LabelName name : {"holder"_label, "holder_tid"_label, "file"_label, "dir"_label,
                                     "mount"_label, "fs"_label, "fs_dev"_label})
            for (const RowKey part : parts)
                if (dictionary.label(end.labels, name).empty())
                    end.labels =
                        dictionary.relabel(end.labels, name, dictionary.label(part.labels, name));
        int64_t unended = 0;
        for (const RowKey part : parts) unended += rows.at(part).unended;
        if (unended == 0) end.labels = dictionary.relabel(end.labels, "began"_label, "");

        Rows joined;  // apart, since a new key may be that of a part
        for (const RowKey part : parts)
            joined[with_holder_of(part, end, dictionary)].merge(rows.extract(part).mapped());
        for (const auto& [key, measure] : joined) rows[key].merge(measure);
    }
}

}  // namespace

void join_waits(Profile& profile) {
    for (Table& table : profile.tables)
        if (table.unit == "ns") join_waits(table.samples, profile.dictionary);
}

bool is_known_at_the_end(std::string_view key) {
    return schema::has_scope(key, schema::Scope::kFrame) ||
           std::ranges::count(
               std::array{"waker"_label, "waker_tid"_label, "device"_label, "wait"_label,
                          "caller"_label, "class"_label, "holder"_label, "holder_tid"_label},
               key) > 0;
}

}  // namespace iolens
