#include "lib/formats/named_stack.h"

#include "lib/query/layers.h"

namespace iolens {

std::string plain_frame_name(std::string_view line) {
    static const RE2 wrapper(R"(b'(.*?)')", kBytes);
    static const RE2 frame(
        R"((?:#\d+ +)?(?:(?:0x)?[\da-f]{5,} +)?(.+?)(?:\+(?:0x[\da-f]+|\d+))?(?: \([/\[].*\)| \[\S+\])?)",
        kBytes);
    std::string name(trim(line));
    RE2::Replace(&name, wrapper, "\\1");
    RE2::FullMatch(std::string(name), frame, &name);
    return name;
}

bool is_kernel_entry(std::string_view name) {
    static const Prefixes entries(
        "entry_SYSCALL entry_SYSENTER entry_INT80 system_call tracesys return_from_SYSCALL "
        "ret_from_fork child_rip kernel_thread_helper ret_fast_syscall el0t_64_ el0_sync$ "
        "el0_svc_naked asm_exc_ asm_sysvec_ asm_common_interrupt page_fault$ async_page_fault$ "
        "secondary_startup common_startup secondary_switched primary_switched");
    return entries.match(name);
}

size_t count_kernel_frames(std::span<const std::string> names) {
    static const Prefixes of_programs("main$ start_thread$ libc_start start$ clone$ clone3$");
    for (size_t count = names.size(); count > 0; --count)
        if (is_kernel_entry(names[count - 1])) return count;
    // It is cut short, or is of one side alone.
    const bool of_a_program = std::ranges::any_of(names, [](const std::string& name) {
        return of_programs.match(name) || name.find("::") != std::string::npos;
    });
    size_t count = 0;
    while (count < names.size() && kernel_layer("", names[count]) != Layer::kOtherKernel) ++count;
    if (of_a_program) return count;
    return std::ranges::any_of(names,
                               [](const std::string& name) {
                                   return kernel_layer("", name) != Layer::kOtherKernel;
                               })
               ? names.size()
               : 0;
}

void append_frames(std::span<const std::string> names, size_t of_the_kernel, Dictionary& dictionary,
                   Stack& stack) {
    for (size_t i = 0; i < names.size(); ++i)
        stack.push_back(dictionary.frames.intern(
            {.symbol = dictionary.intern(names[i]), .kernel = i < of_the_kernel}));
}

}  // namespace iolens
