#pragma once

#include "daemon/rpc/backend.h"
#include "iolens/v1/status.pb.h"

namespace iolens {

void describe_daemon(Backend& backend, v1::DaemonStatus& status);

}  // namespace iolens
