#pragma once

#include "lib/base/unique_fd.h"

namespace iolens {

/// Opens files for a process that any user may control: only regular ones that it could read
/// itself, and nothing outside its root. Every call can block on a disk.
class ProcessFiles {
  public:
    /// Holds on to the root, so this works after the process has gone.
    explicit ProcessFiles(uint32_t pid);

    /// "file:" and what tells a regular file from any other, and from itself once changed; or
    /// nothing.
    static std::string identify(const UniqueFd& place);
    static constexpr std::string_view kIdentityPrefix = "file:";

    // These give O_PATH descriptors, which open nothing: a FIFO or device is never touched.
    UniqueFd locate_mapping(uint64_t start, uint64_t end) const;
    UniqueFd locate(const std::string& path) const;
    /// Where a JIT lists its functions. Anyone can write to /tmp, so it must be the process's own.
    UniqueFd locate_perf_map() const;

    UniqueFd open_for_reading(const UniqueFd& place) const;

  private:
    uint32_t pid_;
    uint32_t own_pid_;  // in its own PID namespace
    uid_t user_ = -1;
    std::vector<gid_t> groups_;
    UniqueFd root_;
};

}  // namespace iolens
