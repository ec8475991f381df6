#pragma once

#include "daemon/config/toml_values.h"
#include "daemon/options/rule.h"

namespace iolens {

inline constexpr size_t kMostRules = 100;

/// The [[rule]] sections of a file. One with the name of a built-in rule starts from its values. A
/// failure names the file and the line.
StatusOr<std::vector<Rule>> read_rules(const toml::node& sections, const std::string& path);

}  // namespace iolens
