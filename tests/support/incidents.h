#pragma once

#include "tests/support/daemon.h"

namespace iolens::test {

/// The causes that `iolens explain` gives for the time that a script runs, worst first.
std::vector<std::string> causes_during(const Daemon& daemon, const std::string& script,
                                       const std::string& flags = "");

}  // namespace iolens::test
