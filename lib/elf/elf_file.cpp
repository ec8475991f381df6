#include "lib/elf/elf_file.h"

#include <unistd.h>

#include <absl/strings/escaping.h>

namespace iolens {
namespace {

constexpr size_t kLargestSection = 64 << 20;
constexpr size_t kLargestNotes = 4096;
constexpr size_t kMostSegments = 16;

/// With more sections than the header has room to count, libelf would allocate for billions.
bool is_plain(const Elf64_Ehdr& header) {
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return false;
    if (header.e_ident[EI_CLASS] == ELFCLASS64)
        return (header.e_shnum > 0 || header.e_shoff == 0) && header.e_phnum != PN_XNUM;
    Elf32_Ehdr narrow;
    std::memcpy(&narrow, &header, sizeof narrow);
    return (narrow.e_shnum > 0 || narrow.e_shoff == 0) && narrow.e_phnum != PN_XNUM;
}

}  // namespace

StatusOr<ElfFile> ElfFile::open(int fd) {
    elf_version(EV_CURRENT);
    Elf64_Ehdr header{};
    const bool plain = pread(fd, &header, sizeof header, 0) > 0 && is_plain(header);
    return adopt({plain ? elf_begin(fd, ELF_C_READ, nullptr) : nullptr, elf_end});
}

StatusOr<ElfFile> ElfFile::of_bytes(std::string bytes) {
    elf_version(EV_CURRENT);
    Elf64_Ehdr header{};
    bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
    const auto image = std::make_shared<std::string>(std::move(bytes));
    return adopt({is_plain(header) ? elf_memory(image->data(), image->size()) : nullptr,
                  [image](Elf* elf) { elf_end(elf); }});
}

StatusOr<ElfFile> ElfFile::adopt(std::shared_ptr<Elf> elf) {
    size_t sections = 0;
    if (!elf || elf_kind(elf.get()) != ELF_K_ELF || elf_getshdrnum(elf.get(), &sections) != 0)
        return error(Code::kDataLoss, "not an ELF file");
    ElfFile file;
    file.headers_.resize(sections);
    for (size_t i = 0; i < sections; ++i) gelf_getshdr(elf_getscn(elf.get(), i), &file.headers_[i]);
    GElf_Phdr segment;
    for (int i = 0;
         file.code_segments_.size() < kMostSegments && gelf_getphdr(elf.get(), i, &segment); ++i)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            file.code_segments_.push_back(segment);
    file.elf_ = std::move(elf);
    return file;
}

GElf_Ehdr ElfFile::header() const {
    GElf_Ehdr header{};
    gelf_getehdr(handle(), &header);
    return header;
}

std::string ElfFile::build_id() const {
    for (size_t i = 0; i < std::min<size_t>(headers_.size(), 256); ++i) {
        const auto notes = headers_[i].sh_type == SHT_NOTE && headers_[i].sh_size <= kLargestNotes
                               ? section_at(i)
                               : std::nullopt;
        GElf_Nhdr note;
        for (size_t at = 0, name = 0, value = 0;
             notes && (at = gelf_getnote(notes->data, at, &note, &name, &value)) != 0;)
            if (note.n_type == NT_GNU_BUILD_ID &&
                notes->bytes().substr(name, note.n_namesz) ==
                    std::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
                return absl::BytesToHexString(
                    {notes->bytes().data() + value, std::min<size_t>(note.n_descsz, 64)});
    }
    return "";
}

std::optional<ElfFile::Section> ElfFile::section_at(size_t index) const {
    if (index >= headers_.size()) return std::nullopt;
    const GElf_Shdr& header = headers_[index];
    if (header.sh_type == SHT_NOBITS || header.sh_size > kLargestSection ||
        (header.sh_flags & SHF_COMPRESSED))
        return std::nullopt;
    Elf_Data* data = elf_getdata(elf_getscn(handle(), index), nullptr);
    return data && data->d_buf ? std::optional(Section{header.sh_addr, header.sh_link, data})
                               : std::nullopt;
}

std::optional<ElfFile::Section> ElfFile::section_of_type(uint32_t type) const {
    return section_at(std::ranges::find(headers_, type, &GElf_Shdr::sh_type) - headers_.begin());
}

std::optional<ElfFile::Section> ElfFile::section(std::string_view name) const {
    size_t index = 0;
    const auto names = elf_getshdrstrndx(handle(), &index) == 0 ? section_at(index) : std::nullopt;
    if (!names) return std::nullopt;
    const std::string wanted = std::string(name) + '\0';
    const std::string_view all = names->bytes();
    return section_at(
        std::ranges::find_if(headers_,
                             [&](const GElf_Shdr& header) {
                                 return header.sh_name < all.size() &&
                                        all.substr(header.sh_name).starts_with(wanted);
                             }) -
        headers_.begin());
}

std::optional<uint64_t> ElfFile::offset_of(uint64_t address) const {
    for (const GElf_Phdr& code : code_segments_)
        if (address - code.p_vaddr < code.p_filesz) return address - code.p_vaddr + code.p_offset;
    return std::nullopt;
}

}  // namespace iolens
