#pragma once

#include <string>

#include "lib/base/status.h"
#include "lib/elf/symbol_table.h"

namespace iolens {

struct ElfSymbols {
    std::string build_id;   // hexadecimal; empty if there is none
    SymbolTable functions;  // by offset in the file
};

/// Reads .symtab and .dynsym. The file is not mapped, so its owner cannot fault us by cutting it.
StatusOr<ElfSymbols> read_elf_symbols(int fd);

/// A C++ name without its parameters, as perf shows it. Any other name as it is.
std::string demangle(std::string_view name);

}  // namespace iolens
