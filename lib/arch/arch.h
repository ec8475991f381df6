// All that depends on the processor, outside the kernel. bpf/arch has the rest.
#pragma once

#include <cstdint>
#include <string>

#if defined(__x86_64__)
#include "lib/arch/x86_64.h"
#elif defined(__aarch64__)
#include "lib/arch/aarch64.h"
#else
#error "lib/arch and bpf/arch have nothing for this processor"
#endif

namespace iolens::arch {

std::string syscall_name(uint32_t number);

}  // namespace iolens::arch
