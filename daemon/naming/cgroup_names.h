#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "daemon/naming/pod_names.h"
#include "lib/base/unique_fd.h"

namespace iolens {

/// Paths in the cgroup v2 hierarchy, by ID.
class CgroupNames {
  public:
    struct Cgroup {
        std::string path;
        std::string unit;       // systemd's innermost service or scope
        std::string container;  // the first 12 digits of its ID, as Docker prints them
        std::string pod_uid;
        Pod pod;

        static Cgroup at(std::string path);
    };

    CgroupNames();

    /// "id:N" for one that was removed before it was first asked for.
    const Cgroup& find(uint64_t id);

  private:
    std::string look_up(uint64_t id) const;

    std::string mount_point_;
    UniqueFd mount_;
    PodNames pods_;
    absl::flat_hash_map<uint64_t, Cgroup> known_;
};

}  // namespace iolens
