#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace iolens {

struct Backend;
struct ListenOptions;

/// The gRPC server, without gRPC's headers.
class Server {
  public:
    /// Claims the Unix sockets, so that a bad one fails before anything is attached.
    static StatusOr<std::unique_ptr<Server>> bind(const ListenOptions& listen);
    virtual ~Server() = default;

    virtual Status start(Backend& backend) = 0;

    /// Ends every call. After this the backend may go.
    virtual void stop() = 0;
};

}  // namespace iolens
