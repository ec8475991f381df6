#pragma once

#include "lib/formats/formats.h"

namespace iolens {

/// A recording, or another tool's file. "-" is standard input.
StatusOr<Imported> read_profile_file(const std::string& path);

}  // namespace iolens
