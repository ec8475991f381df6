#include "lib/elf/elf_symbols.h"

#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/elf/demangle.h"

namespace iolens {
namespace {

constexpr size_t kLargestTable = 40 << 20;
constexpr uint32_t kLongestUnsized = 256;
constexpr size_t kLargestMiniDebugInfo = 32 << 20;
constexpr off_t kLargestChecksummed = 1 << 30;

/// perf's order among aliases: sized, not weak, global, few leading underscores, long.
uint16_t preference(const GElf_Sym& symbol, std::string_view name) {
    const int binding = GELF_ST_BIND(symbol.st_info);
    const size_t underscores = std::min<size_t>(name.find_first_not_of('_'), 7);
    return (symbol.st_size != 0) << 15 | (binding != STB_WEAK) << 14 |
           (binding == STB_GLOBAL) << 13 | (7 - underscores) << 10 |
           std::min<size_t>(name.size(), 1023);
}

/// False if the file has no such table.
bool add_functions(const ElfFile& file, uint32_t type, SymbolTable& functions) {
    const auto symbols = file.section_of_type(type);
    const auto names = symbols ? file.section_at(symbols->link) : std::nullopt;
    if (!symbols || !names) return false;
    GElf_Sym symbol;
    for (int i = 0; functions.memory() < kLargestTable && gelf_getsym(symbols->data, i, &symbol);
         ++i) {
        const int kind = GELF_ST_TYPE(symbol.st_info);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_name >= names->data->d_size)
            continue;
        std::string_view name = names->bytes().substr(symbol.st_name, kLongestName);
        name = name.substr(0, name.find_first_of(std::string_view("\0@", 2)));
        functions.add(symbol.st_value, static_cast<uint32_t>(symbol.st_size), name,
                      preference(symbol, name));
    }
    return true;
}

bool has_checksum(int fd, uint32_t expected) {
    std::vector<Bytef> buffer(1 << 16);
    uLong sum = 0;
    ssize_t size = 0;
    for (off_t at = 0;
         at < kLargestChecksummed && (size = pread(fd, buffer.data(), buffer.size(), at)) > 0;
         at += size)
        sum = crc32(sum, buffer.data(), size);
    return size == 0 && sum == expected;
}

/// Where gdb looks for it.
bool add_debug_file(const ElfFile& file, const std::string& path, const OpenFile& open,
                    ElfSymbols& symbols) {
    const std::string debug_root = "/usr/lib/debug";
    std::vector<std::string> places;
    if (!symbols.build_id.empty())
        places.push_back(debug_root + "/" + build_id_path(symbols.build_id));
    uint32_t checksum = 0;
    if (const auto link = file.section(".gnu_debuglink");
        link && link->bytes().size() > sizeof checksum && link->bytes().size() < kLongestName) {
        const std::string_view bytes = link->bytes();
        const std::string name(bytes.substr(0, bytes.find('\0')));
        const std::string directory = path.substr(0, path.rfind('/') + 1);
        std::memcpy(&checksum, bytes.end() - sizeof checksum, sizeof checksum);
        if (name.find('/') == std::string::npos)
            places.insert(places.end(), {directory + name, directory + ".debug/" + name,
                                         debug_root + directory + name});
    }
    return std::ranges::any_of(places, [&](const std::string& place) {
        const UniqueFd fd = open(place);
        const StatusOr<ElfFile> debug = ElfFile::open(fd.get());
        return debug.ok() &&
               (symbols.build_id.empty() ? has_checksum(fd.get(), checksum)
                                         : debug->build_id() == symbols.build_id) &&
               add_functions(*debug, SHT_SYMTAB, symbols.functions);
    });
}

/// An ELF file with the symbols that .dynsym lacks, under xz.
void add_mini_debug_info(const ElfFile& file, SymbolTable& functions) {
    const auto packed = file.section(".gnu_debugdata");
    if (!packed) return;
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(kLargestMiniDebugInfo);
    uint64_t memory = 80 << 20;
    size_t read = 0, written = 0;
    if (lzma_stream_buffer_decode(
            &memory, 0, nullptr, static_cast<const uint8_t*>(packed->data->d_buf), &read,
            packed->data->d_size, buffer.get(), &written, kLargestMiniDebugInfo) != LZMA_OK)
        return;
    if (const auto inner = ElfFile::of_bytes({buffer.get(), buffer.get() + written}); inner.ok())
        add_functions(*inner, SHT_SYMTAB, functions);
}

}  // namespace

uint64_t ElfSymbols::bias(uint64_t offset) const {
    for (const GElf_Phdr& code : segments)
        if (offset - code.p_offset < code.p_filesz) return code.p_vaddr - code.p_offset;
    return 0;
}

ElfSymbols read_elf_symbols(const ElfFile& file, const std::string& path, const OpenFile& open) {
    ElfSymbols symbols{file.build_id(), {}, file.code_segments()};
    if (!add_functions(file, SHT_SYMTAB, symbols.functions) &&
        !(open && add_debug_file(file, path, open, symbols))) {
        add_mini_debug_info(file, symbols.functions);
        add_functions(file, SHT_DYNSYM, symbols.functions);
    }
    symbols.functions.finish(kLongestUnsized);
    return symbols;
}

ElfSymbols read_perf_map(std::string_view text) {
    ElfSymbols symbols;
    // The last line may be half written.
    const std::string_view whole = text.substr(0, text.rfind('\n') + 1);
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(whole.data(), whole.size()), '\n')) {
        const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 2));
        uint64_t start = 0;
        uint32_t size = 0;
        if (fields.size() == 3 && absl::SimpleHexAtoi(fields[0], &start) &&
            absl::SimpleHexAtoi(fields[1], &size) && symbols.functions.memory() < kLargestTable)
            symbols.functions.add(start, size,
                                  {fields[2].data(), std::min(fields[2].size(), kLongestName)});
    }
    symbols.functions.finish(0);
    return symbols;
}

std::string build_id_path(const std::string& build_id) {
    return fmt::format(".build-id/{}/{}.debug", build_id.substr(0, 2),
                       build_id.substr(std::min<size_t>(2, build_id.size())));
}

}  // namespace iolens
