#include "daemon/naming/cgroup_names.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <re2/re2.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <fmt/format.h>

#include "lib/base/file.h"

namespace iolens {

CgroupNames::CgroupNames() {
    for (const char* path : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
        struct statfs info{};
        if (statfs(path, &info) != 0 || info.f_type != CGROUP2_SUPER_MAGIC) continue;
        mount_point_ = path;
        mount_ = UniqueFd(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        break;
    }
}

CgroupNames::Cgroup CgroupNames::Cgroup::at(std::string path) {
    static const RE2 unit(R"(.*/([^/]+\.(?:service|scope))(?:/|$))");
    static const RE2 container(R"(.*[/:-]([0-9a-f]{12})[0-9a-f]{52}(?:[./]|$))");
    // A static pod has a hash for its UID, and systemd has "_" for "-".
    static const RE2 pod(R"(kubepods.*?[/-]pod([0-9a-f_-]{32,36})(?:[./]|$))");
    Cgroup cgroup{std::move(path)};
    RE2::PartialMatch(cgroup.path, unit, &cgroup.unit);
    RE2::PartialMatch(cgroup.path, container, &cgroup.container);
    RE2::PartialMatch(cgroup.path, pod, &cgroup.pod_uid);
    std::ranges::replace(cgroup.pod_uid, '_', '-');
    return cgroup;
}

const CgroupNames::Cgroup& CgroupNames::find(uint64_t id) {
    constexpr size_t kMaxEntries = 16384;
    if (known_.size() > kMaxEntries) known_.clear();
    Cgroup& cgroup = known_[id];
    if (cgroup.path.empty()) cgroup = Cgroup::at(look_up(id));
    if (!cgroup.pod_uid.empty() && cgroup.pod.name.empty())
        cgroup.pod = pods_.find(cgroup.pod_uid).value_or(Pod{});
    return cgroup;
}

/// A cgroup's ID is its file handle, which saves walking the hierarchy.
std::string CgroupNames::look_up(uint64_t id) const {
    constexpr int kFileIdKernfs = 0xfe;
    alignas(file_handle) std::byte storage[sizeof(file_handle) + sizeof id];
    auto* handle =
        new (storage) file_handle{.handle_bytes = sizeof id, .handle_type = kFileIdKernfs};
    std::memcpy(storage + sizeof(file_handle), &id, sizeof id);

    const UniqueFd directory(open_by_handle_at(mount_.get(), handle, O_PATH | O_CLOEXEC));
    std::error_code failure;
    const std::string path = std::filesystem::read_symlink(path_of(directory), failure);
    if (failure || !path.starts_with(mount_point_)) return id == 1 ? "/" : fmt::format("id:{}", id);
    return path == mount_point_ ? "/" : path.substr(mount_point_.size());
}

}  // namespace iolens
