#include "lib/elf/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/arch/arch.h"
#include "lib/elf/call_frame.h"

namespace iolens {
namespace {

constexpr size_t kMostRows = 3'000'000;
constexpr size_t kMostCies = 4096;
constexpr abi::unwind_rule kNoTable{.kind = abi::UNWIND_FRAME_POINTER};

static_assert(kMostRows < 1 << abi::MAX_ROWS_LOG2);

uint64_t read_encoded(DwarfCursor& in, uint8_t encoding) {
    switch (encoding & 0x0f) {
        case DW_EH_PE_uleb128:
            return in.unsigned_leb();
        case DW_EH_PE_sleb128:
            return in.signed_leb();
        case DW_EH_PE_udata2:
            return in.fixed<uint16_t>();
        case DW_EH_PE_sdata2:
            return in.fixed<int16_t>();
        case DW_EH_PE_udata4:
            return in.fixed<uint32_t>();
        case DW_EH_PE_sdata4:
            return in.fixed<int32_t>();
        default:
            return in.fixed<uint64_t>();
    }
}

/// What the functions that refer to one CIE have in common.
struct Common {
    CallFrame start;
    uint8_t encoding = DW_EH_PE_absptr;  // of their addresses
    bool augmented = false;
    bool signal = false;

    explicit Common(const Dwarf_CIE& cie)
        : start(cie.code_alignment_factor, cie.data_alignment_factor,
                {cie.initial_instructions, cie.initial_instructions_end}) {
        DwarfCursor data(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size);
        for (const char letter : std::string_view(cie.augmentation)) {
            augmented |= letter == 'z';
            signal |= letter == 'S';
            if (letter == 'R') encoding = data.fixed<uint8_t>();
            if (letter == 'L') data.fixed<uint8_t>();
            if (letter == 'P') read_encoded(data, data.fixed<uint8_t>());
        }
    }
};

class Compiler {
  public:
    Compiler(const ElfFile& file, const ElfFile::Section& frames) : file_(file), frames_(frames) {}

    /// Functions come in any order, and a file's owner can make them overlap.
    std::vector<abi::unwind_row> compile() {
        read_entries();
        std::ranges::sort(functions_, {}, &Function::offset);
        add_row(0, kNoTable);
        uint64_t covered = 0;
        for (const Function& function : functions_) {
            if (function.offset < covered) continue;
            covered = function.offset + function.length;
            add_function(function);
            if (rows_.size() > kMostRows) return {{0, kNoTable}};
        }
        mark_entry_point();
        return std::move(rows_);
    }

  private:
    struct Function {
        uint64_t offset;
        uint64_t length;
        const Common* common;
        DwarfCursor instructions;
    };

    void read_entries() {
        constexpr unsigned char kIdentity[EI_NIDENT] = {0x7f, 'E',        'L',
                                                        'F',  ELFCLASS64, ELFDATA2LSB};
        Dwarf_CFI_Entry entry;
        for (Dwarf_Off at = 0, next = 0;
             functions_.size() < kMostRows / 3 &&
             dwarf_next_cfi(kIdentity, frames_.data, true, at, &next, &entry) == 0 && next > at;
             at = next) {
            if (dwarf_cfi_cie_p(&entry)) {
                if (commons_.size() < kMostCies) commons_.try_emplace(at, entry.cie);
            } else if (const auto common = commons_.find(entry.fde.CIE_pointer);
                       common != commons_.end()) {
                read_function(common->second, {entry.fde.start, entry.fde.end});
            }
        }
    }

    void read_function(const Common& common, DwarfCursor in) {
        const uint64_t here = frames_.address + (in.position() - frames_.bytes().data());
        const int relative_to = common.encoding & 0xf0;
        const uint64_t address =
            read_encoded(in, common.encoding) + (relative_to == DW_EH_PE_pcrel ? here : 0);
        const uint64_t length = read_encoded(in, common.encoding);
        if (common.augmented) in.bytes(in.unsigned_leb());
        const std::optional<uint64_t> offset = file_.offset_of(address);
        if (offset && !in.failed() && relative_to <= DW_EH_PE_pcrel && *offset < UINT32_MAX &&
            length > 0 && length < UINT32_MAX - *offset)
            functions_.push_back({*offset, length, &common, in});
    }

    void add_function(const Function& function) {
        uint64_t at = function.offset;
        const uint64_t end = at + function.length;
        const CallFrame::Advance advance = [&](abi::unwind_rule rule, uint64_t length) {
            if (at == end || length == 0 || rows_.size() > kMostRows) return;
            add_row(at,
                    function.common->signal ? abi::unwind_rule{.kind = abi::UNWIND_SIGNAL} : rule);
            at += std::min(length, end - at);
        };
        CallFrame frame = function.common->start;
        frame.run(function.instructions, advance);
        advance(frame.rule(), end - at);
        add_row(end, kNoTable);
    }

    /// The dynamic linker's is a few instructions that no table describes.
    void mark_entry_point() {
        constexpr uint64_t kLongest = 128;
        const uint64_t entry = file_.offset_of(file_.header().e_entry).value_or(0);
        const auto next = std::ranges::upper_bound(rows_, entry, {}, &abi::unwind_row::offset);
        if (entry == 0 || next == rows_.end() || std::prev(next)->rule.kind != kNoTable.kind ||
            next->offset - std::prev(next)->offset > kLongest)
            return;
        std::prev(next)->rule.kind = abi::UNWIND_OUTERMOST;
    }

    void add_row(uint64_t offset, abi::unwind_rule rule) {
        // The padding between two functions is never run, and needs no row.
        constexpr uint64_t kPadding = 16;
        if (rows_.size() > 1 && rows_.back().rule.kind == kNoTable.kind &&
            offset - rows_.back().offset < kPadding)
            rows_.pop_back();
        if (!rows_.empty() && rows_.back().offset == offset) rows_.pop_back();
        if (rows_.empty() ||
            std::bit_cast<uint32_t>(rows_.back().rule) != std::bit_cast<uint32_t>(rule))
            rows_.push_back({static_cast<uint32_t>(offset), rule});
    }

    const ElfFile& file_;
    const ElfFile::Section& frames_;
    std::map<Dwarf_Off, Common> commons_;
    std::vector<Function> functions_;
    std::vector<abi::unwind_row> rows_;
};

}  // namespace

std::vector<abi::unwind_row> compile_unwind_table(const ElfFile& file) {
    const std::optional<ElfFile::Section> frames =
        file.header().e_machine == arch::kMachine ? file.section(".eh_frame") : std::nullopt;
    return frames ? Compiler(file, *frames).compile() : std::vector<abi::unwind_row>{{0, kNoTable}};
}

}  // namespace iolens
