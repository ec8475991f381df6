// Stacks that are a name on each line, leaf first, and do not say which frames are the kernel's.
#pragma once

#include "lib/formats/lines.h"

namespace iolens {

/// Without an address, an offset, a module, or the b'...' of Python.
std::string plain_frame_name(std::string_view line);

/// Whether a kernel's stack can start in that function.
bool is_kernel_entry(std::string_view name);

/// How many of the first frames are the kernel's, by their names.
size_t count_kernel_frames(std::span<const std::string> names);

void append_frames(std::span<const std::string> names, size_t of_the_kernel, Dictionary& dictionary,
                   Stack& stack);

}  // namespace iolens
