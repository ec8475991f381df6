#include "daemon/store/store.h"

namespace iolens {

StatusOr<std::vector<Entry>> Excerpt::decode(const Selection& selection,
                                             const std::function<Profile&(Span)>& target,
                                             size_t most_rows) const {
    const auto wanted = [&](const TableHeader& table) {
        if (!selection.includes(table)) return Decoder::Wanted::kNothing;
        return selection.needs_samples(table) ? Decoder::Wanted::kAll : Decoder::Wanted::kTotals;
    };
    std::vector<Entry> damaged;
    for (const auto& [id, chunks] : dictionaries) {
        // A damaged chunk spoils only the profiles that refer to it, or to one after it.
        Decoder decoder;
        for (const std::string& chunk : chunks)
            if (!decoder.add_packed(chunk).ok()) break;

        // Rows add up under the stored numbering, and are translated once for each target.
        Profile* into = nullptr;
        const auto flush = [&]() -> Status {
            if (into) merge_selected(*into, decoder.profile, selection);
            decoder.profile.tables.clear();
            decoder.profile.coverage = {};
            return into ? check_size(*into, most_rows) : Status();
        };
        for (const auto& [entry, bytes] : profiles) {
            if (entry.dictionary != id) continue;
            if (Profile* next = &target(entry.span); next != into) {
                RETURN_IF_ERROR(flush());
                into = next;
            }
            if (!decoder.add_packed(bytes, wanted).ok()) damaged.push_back(entry);
        }
        RETURN_IF_ERROR(flush());
    }
    return damaged;
}

}  // namespace iolens
