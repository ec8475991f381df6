#pragma once

#include "lib/query/diff.h"

namespace iolens {

/// In the layout of `perf diff`.
std::string diff_text(const Diff& diff);

}  // namespace iolens
