#pragma once

#include <gelf.h>

#include "lib/base/status.h"

namespace iolens {

/// An ELF file whose owner chose every size in it. It is read, not mapped, so that they cannot
/// fault us by cutting it; no section over 64 MiB is read at all.
class ElfFile {
  public:
    struct Section {
        uint64_t address;
        uint32_t link;
        Elf_Data* data;

        std::string_view bytes() const {
            return {static_cast<const char*>(data->d_buf), data->d_size};
        }
    };

    /// The descriptor must outlive it.
    static StatusOr<ElfFile> open(int fd);
    static StatusOr<ElfFile> of_bytes(std::string bytes);

    Elf* handle() const { return elf_.get(); }
    GElf_Ehdr header() const;
    /// Hexadecimal; empty if there is none.
    std::string build_id() const;

    std::optional<Section> section(std::string_view name) const;
    std::optional<Section> section_of_type(uint32_t type) const;
    std::optional<Section> section_at(size_t index) const;

    /// Where in the file the code at a link-time address is.
    std::optional<uint64_t> offset_of(uint64_t address) const;
    const std::vector<GElf_Phdr>& code_segments() const { return code_segments_; }

  private:
    static StatusOr<ElfFile> adopt(std::shared_ptr<Elf> elf);

    std::shared_ptr<Elf> elf_;
    std::vector<GElf_Shdr> headers_;
    std::vector<GElf_Phdr> code_segments_;
};

}  // namespace iolens
