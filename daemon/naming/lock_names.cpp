#include "daemon/naming/lock_names.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

constexpr Duration kNameKeptFor = absl::Seconds(30);
constexpr Duration kDisksFreshFor = absl::Seconds(2);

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

std::string LockPlaces::describe(const abi::lock_note& note, uint64_t inode,
                                 const std::string& path, Duration now) {
    const std::string disk = from_buffer(note.disk);
    if (disk.empty()) return "";
    if (now - read_at_ > kDisksFreshFor) {
        disk_names_.clear();
        read_at_ = now;
    }
    // A journal's name ends with its inode: dm-3-8.
    if (!inode)
        return disk_name(disk.ends_with("-8") && disk != "dm-8" ? disk.substr(0, disk.size() - 2)
                                                                : disk);
    return fmt::format("{}:{}{}{}", disk_name(disk), inode, path.empty() ? "" : " ", path);
}

/// A dm device's number changes between boots.
const std::string& LockPlaces::disk_name(const std::string& kernel_name) {
    std::string& name = disk_names_[kernel_name];
    if (name.empty() && kernel_name.starts_with("dm-"))
        name = read_attribute(root_ / "sys/block" / kernel_name / "dm/name");
    if (name.empty()) name = kernel_name;
    return name;
}

}  // namespace iolens
