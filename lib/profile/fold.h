#pragma once

#include "lib/profile/profile.h"

namespace iolens {

inline constexpr std::string_view kOther = "[other]";

/// Keeps each table's `most` heaviest sampled rows. First the lighter half lose the labels that
/// fold before stacks, and rare files fold into their directories. Any that are then still too many
/// are merged into rows whose stack is
/// "[other]", as are the labels that fold first and, if there would still be more than `most`,
/// those that fold if needed. Totals, and every sum and histogram over a table's samples, stay as
/// they were. IDs may change. It also calls keep_slowest().
void fold_rare_rows(Profile& profile, size_t most);

}  // namespace iolens
