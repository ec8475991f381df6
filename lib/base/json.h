#pragma once

#include <nlohmann/json.hpp>

namespace iolens {

/// On one line, and in ASCII, so that no name can drive a terminal.
/// Bytes that are not UTF-8, which a process or file name may hold, become U+FFFD.
inline std::string to_line(const nlohmann::ordered_json& json) {
    return json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace iolens
