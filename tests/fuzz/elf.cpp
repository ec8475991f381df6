// All that the daemon does with a file that a process has mapped.
#include "lib/elf/demangle.h"
#include "lib/elf/elf_symbols.h"
#include "lib/elf/unwind_table.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace iolens;
    const std::string bytes(data, data + size);
    read_perf_map(bytes);
    const StatusOr<ElfFile> file = ElfFile::of_bytes(bytes);
    if (!file.ok()) return 0;
    const std::vector<iolens::abi::unwind_row> rows = compile_unwind_table(*file);
    const bool ascending =
        std::ranges::adjacent_find(rows, std::greater_equal{}, &iolens::abi::unwind_row::offset) ==
        rows.end();
    if (rows.empty() || rows.front().offset != 0 || !ascending) std::abort();

    const ElfSymbols symbols =
        read_elf_symbols(*file, "/db", [](const std::string&) { return UniqueFd(); });
    for (const iolens::abi::unwind_row& row : rows)
        if (const auto symbol = symbols.functions.find(row.offset + symbols.bias(row.offset)))
            demangle(symbol->name);
    return 0;
}
