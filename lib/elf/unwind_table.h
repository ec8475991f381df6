#pragma once

#include "bpf/unwind_abi.h"
#include "lib/elf/elf_file.h"

namespace iolens {

/// A file's .eh_frame as rows for bpf/unwind.h: ascending, and starting at offset 0. Code that it
/// does not describe gets UNWIND_FRAME_POINTER, and so does all of a file whose table is too large.
std::vector<abi::unwind_row> compile_unwind_table(const ElfFile& file);

}  // namespace iolens
