#pragma once

#include "bpf/abi.h"
#include "lib/profile/profile.h"

namespace iolens {

/// Bounds how many names of single locks are in use: a file's lock is one of millions.
class InstanceNames {
  public:
    static constexpr size_t kMost = 256;

    /// "CLASS INSTANCE" while there is room for it, and else "CLASS [other]".
    std::string name(const std::string& lock_class, const std::string& instance, Duration now);

  private:
    absl::flat_hash_map<std::string, Duration> last_used_;
    Duration swept_at_;
};

/// Says where the file or file system of a lock is.
class LockPlaces {
  public:
    explicit LockPlaces(std::filesystem::path root = "/") : root_(std::move(root)) {}

    /// "sda1:1234 /data/table", "sda1" for a whole file system, or nothing.
    std::string describe(const abi::lock_note& note, uint64_t inode, const std::string& path,
                         Duration now);

  private:
    const std::string& disk_name(const std::string& kernel_name);

    std::filesystem::path root_;
    Duration read_at_ = -absl::InfiniteDuration();
    std::map<std::string, std::string> disk_names_;
};

}  // namespace iolens
