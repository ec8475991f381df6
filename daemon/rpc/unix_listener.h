#pragma once

#include <functional>
#include <thread>

#include "lib/base/status.h"
#include "lib/base/unique_fd.h"

namespace iolens {

/// A Unix socket of mode 0660, in the group iolens if there is one. gRPC's own listener would take
/// over the socket of a running daemon, and could not set the mode before accepting.
class UnixListener {
  public:
    static StatusOr<std::unique_ptr<UnixListener>> bind(const std::string& path);
    ~UnixListener();

    /// Until this is called, connections are refused.
    void start(std::function<void(UniqueFd)> accepted);

  private:
    std::string path_;
    UniqueFd lock_;
    UniqueFd socket_;
    std::thread thread_;
};

}  // namespace iolens
