#pragma once

#include "daemon/config/options.h"

namespace iolens {

/// Applies a TOML file whose keys are the flags' names. A failure names the file and the line.
Status apply_config_file(const std::string& path, Options& options);

}  // namespace iolens
