// Where commands get their profiles, and where they put their answers.
#pragma once

#include "cli/commands/commands.h"
#include "cli/source/hosts.h"

namespace iolens {

/// Those of --host, or else `otherwise`.
StatusOr<Hosts> connect(const Arguments& arguments, const std::string& otherwise = kDefaultAddress);

StatusOr<TimeRange> time_range(const Arguments& arguments);

/// At least the selected rows, from -i or else from the daemons.
StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection);

/// Data, to standard output.
Status print(std::string_view text);

/// A line for the person, to standard error.
void note(std::string_view text);

}  // namespace iolens
