#pragma once

#include "lib/base/unique_fd.h"
#include "lib/elf/elf_file.h"
#include "lib/elf/symbol_table.h"

namespace iolens {

struct ElfSymbols {
    std::string build_id;   // hexadecimal; empty if there is none
    SymbolTable functions;  // by link-time address
    std::vector<GElf_Phdr> segments;

    /// What to add to an offset in the file to get its address.
    uint64_t bias(uint64_t offset) const;
};

/// Opens a path where a debug file may be, or fails.
using OpenFile = std::function<UniqueFd(const std::string& path)>;

/// .symtab and .dynsym and, for a stripped file at `path`, its debug file or else its
/// MiniDebugInfo.
ElfSymbols read_elf_symbols(const ElfFile& file, const std::string& path = "",
                            const OpenFile& open = nullptr);

/// A JIT's "START SIZE NAME" lines.
ElfSymbols read_perf_map(std::string_view text);

/// Under a debug directory: .build-id/ab/cdef.debug.
std::string build_id_path(const std::string& build_id);

}  // namespace iolens
