#include "lib/elf/symbol_table.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace iolens {

void SymbolTable::add(uint64_t start, uint32_t size, std::string_view name, uint16_t preference) {
    entries_.push_back({start, size, static_cast<uint32_t>(names_.size()), preference, 0});
    names_.append(name).push_back('\0');
}

void SymbolTable::finish(uint32_t longest_unsized) {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
        return std::tie(a.start, b.preference, b.name) < std::tie(b.start, a.preference, a.name);
    });
    const auto aliases = std::ranges::unique(entries_, {}, &Entry::start);
    entries_.erase(aliases.begin(), aliases.end());
    entries_.shrink_to_fit();
    names_.shrink_to_fit();

    absl::flat_hash_map<std::string_view, uint16_t> seen(entries_.size());
    for (Entry& entry : entries_) {
        entry.namesake = seen[&names_[entry.name]]++;
        if (entry.size == 0) entry.size = longest_unsized;
    }
}

std::pair<uint64_t, uint32_t> SymbolTable::locate(std::string_view name) const {
    const auto entry =
        std::ranges::find(entries_, name, [&](const Entry& e) { return &names_[e.name]; });
    if (entry == entries_.end()) return {};
    const auto next = std::next(entry);
    return {entry->start, next == entries_.end()
                              ? entry->size
                              : std::min<uint64_t>(entry->size, next->start - entry->start)};
}

std::optional<SymbolTable::Symbol> SymbolTable::find(uint64_t address) const {
    const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
    if (next == entries_.begin()) return std::nullopt;
    const Entry& entry = *std::prev(next);
    if (address - entry.start >= entry.size) return std::nullopt;
    return Symbol{entry.start, &names_[entry.name], entry.namesake};
}

}  // namespace iolens
