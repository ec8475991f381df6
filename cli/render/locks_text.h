#pragma once

#include "cli/render/columns.h"
#include "lib/query/locks.h"

namespace iolens {

/// `stacks` are the waiters and holders of a lock that has been opened.
std::string locks_text(const LockView& view, const std::vector<Report>& stacks);

// Its parts.
Columns lock_columns(const LockView& view, size_t most_rows, bool name_first = false);
std::string lock_totals_text(const LockView& view);

}  // namespace iolens
