#include "daemon/naming/file_names.h"

#include <absl/strings/str_split.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/profile/files.h"

namespace iolens {
namespace {

constexpr size_t kMostRemembered = 2048;
constexpr Duration kFilesRemembered = absl::Seconds(30);
constexpr Duration kMountsFreshFor = absl::Seconds(2);
constexpr Duration kMountsTrustedFor = absl::Seconds(10);  // a device's number is reused

/// Empty for the root.
std::string path_from(const abi::file_name& name, size_t first) {
    const absl::string_view names(name.names, std::min<size_t>(name.used, sizeof name.names));
    std::string path;
    for (const absl::string_view one :
         absl::StrSplit(names.substr(std::min(first, names.size())), '\0', absl::SkipEmpty()))
        path = absl::StrCat("/", one, path);
    return path;
}

std::string or_root(const std::string& path) {
    return path.empty() ? "/" : path;
}

std::string under(const std::string& directory, const std::string& path) {
    return or_root((directory == "/" ? "" : directory) + path);
}

std::string_view last_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

NamedFile as_seen(const abi::file_name& name) {
    return {or_root(path_from(name, 0)), or_root(path_from(name, name.mount_at)),
            from_buffer(name.type)};
}

}  // namespace

/// The kernel's own dev_t has 20 bits of minor.
std::string device_text(uint32_t device) {
    return fmt::format("{}:{}", device >> 20, device & 0xfffff);
}

void FileNames::advance(Duration now) {
    now_ = now;
    if (now - aged_at_ < kFilesRemembered) return;
    aged_at_ = now;
    files_.age();
    whole_mounts_.age();
}

void FileNames::learn(const abi::file_name& name) {
    if (name.kind != abi::FILE_AS_SEEN || !name.whole) return;
    if (files_.now.size() >= kMostRemembered) files_.age();
    if (whole_mounts_.now.size() >= kMostRemembered) whole_mounts_.age();
    const NamedFile& file = files_.now[{name.device, name.inode}] = as_seen(name);
    // In a chroot, the root that a process sees need not be its mount's.
    if (name.mounted_whole && file.mount != "/") whole_mounts_.now[name.device] = file;
}

const std::vector<Mount>& FileNames::host_mounts_of(uint32_t device) {
    const std::string number = device_text(device);
    if (now_ - read_at_ > (host_mounts_[number].empty() ? kMountsFreshFor : kMountsTrustedFor))
        read_host_mounts();
    return host_mounts_[number];
}

void FileNames::read_host_mounts() {
    read_at_ = now_;
    host_mounts_.clear();
    for (const char* process : {"1", "self"}) {
        for (const Mount& mount : read_mounts(root_ / "proc" / process / "mountinfo")) {
            host_mounts_[mount.device].push_back(mount);
            // btrfs has a number of its own, which is not its disk's.
            if (mount.type == "btrfs")
                host_mounts_[read_attribute(root_ / "sys/class/block" / last_name(mount.source) /
                                            "dev")]
                    .push_back(mount);
        }
    }
}

NamedFile FileNames::place_within(const abi::file_name& name, const std::string& path) {
    if (const NamedFile* known = files_.find({name.device, name.inode});
        known && last_name(known->path) == last_name(path))
        return *known;
    const std::string type = from_buffer(name.type);
    for (const Mount& mount : host_mounts_of(name.device)) {
        const std::string root = mount.root == "/" ? "" : mount.root;
        if (path == root || path.starts_with(root + "/"))
            return {under(mount.point, path.substr(root.size())), mount.point, type};
    }
    if (const NamedFile* known = whole_mounts_.find(name.device))
        return {under(known->mount, path), known->mount, type};
    return {path.empty() ? "" : "..." + path, "", type};
}

NamedFile FileNames::place_file_system(uint32_t device) {
    if (const std::vector<Mount>& mounts = host_mounts_of(device); !mounts.empty())
        return {std::string(kMetadata), mounts.front().point, mounts.front().type};
    const NamedFile* known = whole_mounts_.find(device);
    return {std::string(kMetadata), known ? known->mount : "", known ? known->type : ""};
}

NamedFile FileNames::of(const abi::file_name& name) {
    if (name.kind == abi::NO_FILE) return {};
    if (name.kind == abi::FILE_SYSTEM_OWN) return place_file_system(name.device);
    const std::string path = path_from(name, 0);
    if (path.empty() && !name.whole && name.kind == abi::FILE_WITHIN)
        return {"", place_file_system(name.device).mount, from_buffer(name.type)};
    if (!name.whole) return {path.empty() ? "" : "..." + path, "", from_buffer(name.type)};
    return name.kind == abi::FILE_AS_SEEN ? as_seen(name) : place_within(name, path);
}

}  // namespace iolens
