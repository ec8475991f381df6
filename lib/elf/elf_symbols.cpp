#include "lib/elf/elf_symbols.h"

#include <cxxabi.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include <absl/strings/escaping.h>

#include "lib/base/owned.h"

namespace iolens {
namespace {

// A file's owner chooses every size in it.
constexpr size_t kMaxTableBytes = 128 << 20;
constexpr size_t kMaxNoteBytes = 4096;
constexpr size_t kMaxName = 1024;
constexpr size_t kMaxHeaders = 4096;
constexpr uint32_t kLongestUnsized = 256;

std::vector<GElf_Phdr> code_segments(Elf* elf) {
    std::vector<GElf_Phdr> segments;
    GElf_Phdr segment;
    for (int i = 0; std::cmp_less(i, kMaxHeaders) && gelf_getphdr(elf, i, &segment); ++i)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) segments.push_back(segment);
    return segments;
}

std::string find_build_id(Elf_Data* notes) {
    GElf_Nhdr note;
    size_t name = 0;
    size_t value = 0;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &value)) != 0;) {
        const auto* bytes = static_cast<const char*>(notes->d_buf);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            std::memcmp(bytes + name, "GNU", 4) == 0)
            return absl::BytesToHexString({bytes + value, note.n_descsz});
    }
    return "";
}

/// perf's order among aliases: sized, not weak, global, few leading underscores, long.
uint16_t preference(const GElf_Sym& symbol, std::string_view name) {
    const int binding = GELF_ST_BIND(symbol.st_info);
    const size_t underscores = std::min<size_t>(name.find_first_not_of('_'), 7);
    return (symbol.st_size != 0) << 15 | (binding != STB_WEAK) << 14 |
           (binding == STB_GLOBAL) << 13 | (7 - underscores) << 10 |
           std::min<size_t>(name.size(), 1023);
}

void add_functions(Elf* elf, Elf_Scn* section, const GElf_Shdr& header, SymbolTable& functions) {
    GElf_Shdr names;
    if (!gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
        (names.sh_flags & SHF_COMPRESSED) ||
        std::max(header.sh_size, names.sh_size) > kMaxTableBytes)
        return;
    const std::vector<GElf_Phdr> segments = code_segments(elf);
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; functions.memory() < kMaxTableBytes && gelf_getsym(symbols, i, &symbol); ++i) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
        const auto segment = std::ranges::find_if(segments, [&](const GElf_Phdr& code) {
            return symbol.st_value - code.p_vaddr < code.p_filesz;
        });
        const char* text = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (segment == segments.end() || !text) continue;
        const std::string_view name(text, strnlen(text, kMaxName));
        functions.add(symbol.st_value - segment->p_vaddr + segment->p_offset,
                      static_cast<uint32_t>(symbol.st_size), name, preference(symbol, name));
    }
}

/// Cuts at the parenthesis that matches the last one.
std::string_view without_parameters(std::string_view name) {
    int depth = 0;
    for (size_t i = name.rfind(')') + 1; i-- > 0;) {
        depth += (name[i] == ')') - (name[i] == '(');
        if (depth == 0) return name.substr(0, i);
    }
    return name;
}

}  // namespace

StatusOr<ElfSymbols> read_elf_symbols(int fd) {
    elf_version(EV_CURRENT);
    const Owned<Elf, elf_end> elf(elf_begin(fd, ELF_C_READ, nullptr));
    size_t sections = 0;
    if (!elf || elf_kind(elf.get()) != ELF_K_ELF || elf_getshdrnum(elf.get(), &sections) != 0)
        return error(Code::kDataLoss, "not an ELF file");

    ElfSymbols result;
    std::set<uint32_t> unread = {SHT_SYMTAB, SHT_DYNSYM};
    for (size_t i = 1; i < std::min(sections, kMaxHeaders); ++i) {
        Elf_Scn* section = elf_getscn(elf.get(), i);
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header)) continue;
        if (unread.erase(header.sh_type))
            add_functions(elf.get(), section, header, result.functions);
        else if (header.sh_type == SHT_NOTE && header.sh_size <= kMaxNoteBytes &&
                 result.build_id.empty())
            result.build_id = find_build_id(elf_getdata(section, nullptr));
    }
    result.functions.finish(kLongestUnsized);
    return result;
}

std::string demangle(std::string_view name) {
    std::string mangled(name);
    if (!name.starts_with("_Z")) return mangled;
    const Owned<char, free> text(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr));
    return text ? std::string(without_parameters(text.get()).substr(0, kMaxName)) : mangled;
}

}  // namespace iolens
