#pragma once

#include <string>

namespace iolens {

namespace v1 {
class DaemonStatus;
}

std::string status_text(const v1::DaemonStatus& status);

}  // namespace iolens
