#pragma once

#include "lib/base/status.h"
#include "lib/profile/profile.h"

namespace iolens {

/// "-" is standard input.
StatusOr<Profile> read_profile_file(const std::string& path);

}  // namespace iolens
