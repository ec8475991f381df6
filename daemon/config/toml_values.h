#pragma once

#include <toml++/toml.h>

#include "lib/base/status.h"

namespace iolens {

/// `path` is for messages.
StatusOr<toml::table> parse_toml(const std::string& text, const std::string& path);

/// PATH:LINE
std::string place_of(const toml::node& node, const std::string& path);

/// A string, number or boolean, as it would be written in a flag.
StatusOr<std::string> text_of(const toml::node& node);

/// An array of those, or one string with commas.
StatusOr<std::vector<std::string>> list_of(const toml::node& node);

}  // namespace iolens
