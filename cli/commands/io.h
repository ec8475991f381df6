// Where commands get their profiles, and where they put their answers.
#pragma once

#include "cli/commands/commands.h"

namespace iolens {

std::string daemon_address(const Arguments& arguments);

/// At least the selected rows, from -i or else from the daemon.
StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection);

/// Data, to standard output.
Status print(std::string_view text);

/// A line for the person, to standard error.
void note(std::string_view text);

}  // namespace iolens
