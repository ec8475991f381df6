#include "daemon/naming/lock_names.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr Duration kNameKeptFor = absl::Seconds(30);
constexpr Duration kMountsFreshFor = absl::Seconds(2);

std::string mountinfo_path(absl::string_view field) {
    std::string path;
    absl::CUnescape(field, &path);
    return path == "/" ? "" : path;
}

}  // namespace

std::string InstanceNames::name(const std::string& lock_class, const std::string& instance,
                                Duration now) {
    if (instance.empty()) return lock_class;
    if (now - swept_at_ > absl::Seconds(1)) {
        absl::erase_if(last_used_,
                       [&](const auto& entry) { return now - entry.second > kNameKeptFor; });
        swept_at_ = now;
    }
    std::string name = lock_class + " " + instance;
    if (last_used_.size() >= kMost && !last_used_.contains(name))
        return fmt::format("{} {}", lock_class, kOther);
    last_used_[name] = now;
    return name;
}

std::string LockPlaces::describe(const abi::lock_note& note, Duration now) {
    const std::string disk = from_buffer(note.disk);
    if (disk.empty()) return "";
    if (now - read_at_ > kMountsFreshFor) {
        refresh();
        read_at_ = now;
    }
    // A journal's name ends with its inode: dm-3-8.
    if (!note.inode)
        return disk_name(disk.ends_with("-8") && disk != "dm-8" ? disk.substr(0, disk.size() - 2)
                                                                : disk);
    const std::string file = path(note);
    return fmt::format("{}:{}{}{}", disk_name(disk), note.inode, file.empty() ? "" : " ", file);
}

void LockPlaces::refresh() {
    mounts_.clear();
    disk_names_.clear();
    // 36 25 8:1 / /data rw,noatime shared:1 - ext4 /dev/sda1 rw
    const std::string text = read_attribute(root_ / "proc/self/mountinfo");
    for (const absl::string_view line : absl::StrSplit(text, '\n'))
        if (const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
            fields.size() > 4)
            mounts_.emplace(std::string(fields[2]),
                            Mount{mountinfo_path(fields[3]), mountinfo_path(fields[4])});
}

/// A dm device's number changes between boots.
const std::string& LockPlaces::disk_name(const std::string& kernel_name) {
    std::string& name = disk_names_[kernel_name];
    if (name.empty() && kernel_name.starts_with("dm-"))
        name = read_attribute(root_ / "sys/block" / kernel_name / "dm/name");
    if (name.empty()) name = kernel_name;
    return name;
}

std::string LockPlaces::path(const abi::lock_note& note) const {
    std::string path;
    for (const absl::string_view name :
         absl::StrSplit(absl::string_view(note.path, sizeof note.path), '\0', absl::SkipEmpty()))
        path = absl::StrCat("/", name, path);
    if (note.path_is_whole) {
        const auto [first, end] =
            mounts_.equal_range(fmt::format("{}:{}", note.device >> 20, note.device & 0xfffff));
        for (const auto& [device, mount] : std::ranges::subrange(first, end))
            if (path == mount.root || path.starts_with(mount.root + "/")) {
                const std::string whole = mount.point + path.substr(mount.root.size());
                return whole.empty() ? "/" : whole;
            }
    }
    return path.empty() ? "" : "..." + path;
}

}  // namespace iolens
