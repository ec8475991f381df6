#pragma once

#include "lib/query/threads.h"

namespace iolens {

inline constexpr size_t kThreadsShown = 20;

/// At most so many threads, and groups of blocked ones.
std::string threads_text(const ThreadView& view, size_t most);

}  // namespace iolens
