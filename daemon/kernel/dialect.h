// Which of the two builds of the BPF programs this kernel takes: see bpf/dialect.h.
#pragma once

#include "lib/base/status.h"

namespace iolens {

enum class Dialect { kFull, kBasic };

/// Found by trying. Fails, in a sentence, if the kernel is too old for either.
StatusOr<Dialect> best_dialect();

}  // namespace iolens
