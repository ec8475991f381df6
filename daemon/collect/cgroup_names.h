#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "lib/base/unique_fd.h"

namespace iolens {

/// Paths in the cgroup v2 hierarchy, by ID.
class CgroupNames {
  public:
    CgroupNames();

    /// "id:N" for one that was removed before it was first asked for.
    const std::string& path(uint64_t id);

  private:
    std::string look_up(uint64_t id) const;

    std::string mount_point_;
    UniqueFd mount_;
    absl::flat_hash_map<uint64_t, std::string> paths_;
};

}  // namespace iolens
