// Checks that hold on any disk, for the live and guest tests to run on theirs.
#pragma once

#include "tests/support/disks.h"

namespace iolens::test {

/// Two programs share the disk 70/30. `thinned` is whether that is too fast for a stack each.
void expect_70_30_attribution(const Disk& disk, int requests, const std::string& fio_options,
                              bool thinned);

void expect_stacks_beside_a_saturated_disk(const Disk& slow, const Disk& busy);

}  // namespace iolens::test
