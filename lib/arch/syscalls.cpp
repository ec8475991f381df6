#include <asm/unistd.h>

#include <map>

#include "lib/arch/arch.h"

namespace iolens::arch {

std::string syscall_name(uint32_t number) {
    static const std::map<uint32_t, const char*> names = {
#include "syscall_names.inc"
    };
    const auto name = names.find(number);
    return name != names.end() ? name->second : "syscall_" + std::to_string(number);
}

}  // namespace iolens::arch
