// Where a daemon listens, and what it takes to talk to it there.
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

/// Fails unless it is unix:PATH or HOST:PORT.
Status check_address(const std::string& address);

}  // namespace iolens
