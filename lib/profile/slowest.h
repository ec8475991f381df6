// The tables whose rows are single operations.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

/// So many of each host and event are sure to be kept, whatever the range.
inline constexpr size_t kSlowestKept = 10;

bool lists_slowest(const TableHeader& table);

/// Drops all but the slowest of each table and host. Up to twice as many again stay for being the
/// slowest of their device, mount or system call.
void keep_slowest(Profile& profile);

}  // namespace iolens
