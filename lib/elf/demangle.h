#pragma once

#include <string>
#include <string_view>

namespace iolens {

inline constexpr size_t kLongestName = 1024;

/// A C++ or Rust name without its parameters, as perf shows it. Any other name as it is.
std::string demangle(std::string_view name);

}  // namespace iolens
