#include "lib/base/address.h"

#include <absl/strings/numbers.h>

namespace iolens {

std::optional<std::string> unix_socket_path(const std::string& address) {
    for (const std::string_view scheme : {"unix://", "unix:"})
        if (address.starts_with(scheme)) return address.substr(scheme.size());
    if (address.starts_with('/')) return address;
    return std::nullopt;
}

StatusOr<sockaddr_un> unix_socket_address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path)
        return error(Code::kInvalidArgument, "a socket's path must have 1 to {} bytes: '{}'",
                     sizeof address.sun_path - 1, path);
    path.copy(address.sun_path, path.size());
    return address;
}

Status check_address(const std::string& address) {
    if (const auto path = unix_socket_path(address)) return unix_socket_address(*path).status();
    const size_t colon = address.rfind(':');
    if (int port = 0; colon != std::string::npos && colon > 0 &&
                      absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 &&
                      port < 65536)
        return {};
    return error(Code::kInvalidArgument, "'{}' is not unix:PATH or HOST:PORT", address);
}

}  // namespace iolens
