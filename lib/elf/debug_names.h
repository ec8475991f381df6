// For the CLI alone: DWARF is too much to parse as root.
#pragma once

#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

struct DebugOptions {
    std::vector<std::string> directories;
    bool inlined = false;
};

/// Names the frames that have no symbol, and adds those of inlined functions, from files of the
/// same build ID: anywhere under the directories, in /usr/lib/debug, or the module itself.
/// Returns the modules that such a file was wanted for and not found.
StatusOr<Names> add_debug_names(Profile& profile, const DebugOptions& options);

}  // namespace iolens
