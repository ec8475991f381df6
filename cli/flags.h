#pragma once

#include "cli/commands/commands.h"

namespace iolens {

/// The result has no command once --help or --version has been answered.
StatusOr<Arguments> parse_flags(int argc, char** argv);

}  // namespace iolens
