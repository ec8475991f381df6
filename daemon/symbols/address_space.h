#pragma once

#include <string>
#include <vector>

namespace iolens {

struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    std::string path;      // or a name in brackets
    std::string inode;     // with its device
    std::string identity;  // see ProcessFiles; empty if nothing describes its code
    bool is_jit = false;   // the identity is a perf map's, which goes by address

    bool is_file() const { return path.starts_with('/'); }
    bool operator==(const Mapping&) const = default;
};

/// The executable mappings of a process.
struct AddressSpace {
    std::vector<Mapping> mappings;

    static AddressSpace parse(std::string_view proc_maps);
    const Mapping* find(uint64_t address) const;
};

}  // namespace iolens
