#pragma once

#include <string_view>
#include <utility>

namespace iolens {

// Ours and theirs.
inline constexpr std::pair<std::string_view, std::string_view> kPprofUnits[] = {
    {"ns", "nanoseconds"}, {"events", "count"}};

// pprof has no other place to say that a mapping is the kernel's.
inline constexpr std::string_view kKernelBuildId = "kernel";

}  // namespace iolens
