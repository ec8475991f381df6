#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

namespace iolens::arch {

inline constexpr bool kHasBasicBpf = true;
inline constexpr std::string_view kOldestLinux = "5.10";

// Of the kernel's function for a system call.
inline constexpr std::string_view kSyscallPrefix = "__x64_sys_";

inline constexpr int kMachine = EM_X86_64;
inline constexpr int64_t kWord = 8;

// DWARF's numbers, from the System V ABI.
inline constexpr uint64_t kFramePointer = 6;
inline constexpr uint64_t kStackPointer = 7;
inline constexpr uint64_t kReturnAddress = 16;
inline constexpr bool kHasLinkRegister = false;

// What linkers write for a PLT: rsp + 8 + (((rip & 15) >= N) << 3), with DW_OP_litN between these.
inline constexpr std::string_view kPltBefore{"\x77\x08\x80\x00\x3f\x1a", 6};
// NOLINTNEXTLINE(modernize-raw-string-literal): opcodes, not text
inline constexpr std::string_view kPltAfter{"\x2a\x33\x24\x22"};

}  // namespace iolens::arch
