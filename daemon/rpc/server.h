#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace iolens {

struct Backend;

/// The gRPC server, without gRPC's headers.
class Server {
  public:
    /// Claims the addresses, so that a bad one fails before anything is attached.
    static StatusOr<std::unique_ptr<Server>> bind(const std::vector<std::string>& addresses);
    virtual ~Server() = default;

    virtual Status start(Backend& backend) = 0;

    /// Ends every call. After this the backend may go.
    virtual void stop() = 0;
};

}  // namespace iolens
