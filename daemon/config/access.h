#pragma once

#include "daemon/options/options.h"

namespace iolens {

/// Who is calling, by every name that AccessOptions could know them by. The first is for messages.
using Caller = std::vector<std::string>;

/// The user and groups at the other end of a Unix socket, by name and by number.
Caller socket_caller(int fd);

enum class Right { kRead, kProbe };

Status check_access(const AccessOptions& access, const Caller& caller, Right right);

}  // namespace iolens
