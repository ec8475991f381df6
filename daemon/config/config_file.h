#pragma once

#include "daemon/config/settings.h"

namespace iolens {

/// Applies a TOML file whose keys are the flags' names. A failure names the file and the line.
Status apply_config_file(const std::string& path, Options& options);

/// The rules of such a file, and nothing else of it. `path` is for messages.
StatusOr<std::vector<Rule>> parse_rules(const std::string& text, const std::string& path);

}  // namespace iolens
