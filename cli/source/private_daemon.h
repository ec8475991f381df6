#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "lib/base/process.h"

namespace iolens {

/// An iolensd for one recording, on a socket of its own.
class PrivateDaemon {
  public:
    /// Returns once it answers. If it cannot start, the failure is its own message.
    static StatusOr<std::unique_ptr<PrivateDaemon>> start(const std::vector<std::string>& flags);
    ~PrivateDaemon();

    std::string address() const { return "unix:" + socket_path(); }

  private:
    std::string socket_path() const { return directory_ / "socket"; }

    std::filesystem::path directory_;
    std::optional<Process> process_;
};

}  // namespace iolens
