#pragma once

#include "lib/query/locks.h"

namespace iolens {

/// `stacks` are the waiters and holders of a lock that has been opened.
std::string locks_text(const LockView& view, const std::vector<Report>& stacks);

}  // namespace iolens
