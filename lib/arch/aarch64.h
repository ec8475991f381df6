#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

namespace iolens::arch {

// Its JIT has atomics from Linux 5.18, and tail calls from programs with functions from 6.0.
inline constexpr bool kHasBasicBpf = false;
inline constexpr std::string_view kOldestLinux = "6.0";

// Of the kernel's function for a system call.
inline constexpr std::string_view kSyscallPrefix = "__arm64_sys_";

inline constexpr int kMachine = EM_AARCH64;
inline constexpr int64_t kWord = 8;

// DWARF's numbers, from Arm's ABI.
inline constexpr uint64_t kFramePointer = 29;
inline constexpr uint64_t kStackPointer = 31;
inline constexpr uint64_t kReturnAddress = 30;
inline constexpr bool kHasLinkRegister = true;

// A PLT moves no stack pointer here, and has no expression.
inline constexpr std::string_view kPltBefore;
inline constexpr std::string_view kPltAfter;

}  // namespace iolens::arch
