#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace iolens {

/// The functions of one binary or kernel module, by address.
class SymbolTable {
  public:
    struct Symbol {
        uint64_t start;
        std::string_view name;
        uint32_t namesake;  // how many functions of this name come before it
    };

    /// A `size` of 0 is unknown: the symbol reaches the next, or `finish`'s limit. Of several names
    /// for one address, the last one of the highest `preference` is kept.
    void add(uint64_t start, uint32_t size, std::string_view name, uint16_t preference = 0);
    void finish(uint32_t longest_unsized);

    std::optional<Symbol> find(uint64_t address) const;

    /// The start and size of the first function of a name, or zeros. It searches them all.
    std::pair<uint64_t, uint32_t> locate(std::string_view name) const;

    size_t memory() const { return entries_.size() * sizeof(Entry) + names_.size(); }

  private:
    struct Entry {
        uint64_t start;
        uint32_t size;
        uint32_t name;  // an offset into names_
        uint16_t preference;
        uint16_t namesake;
    };

    std::vector<Entry> entries_;
    std::string names_;  // each ends with a NUL
};

}  // namespace iolens
