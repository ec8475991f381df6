// Where a daemon listens.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>

#include "lib/base/status.h"

namespace iolens {

inline constexpr const char* kDefaultAddress = "unix:/run/iolens/iolensd.sock";

/// The path of unix:PATH, unix://PATH or /PATH.
std::optional<std::string> unix_socket_path(const std::string& address);

StatusOr<sockaddr_un> unix_socket_address(const std::string& path);

}  // namespace iolens
