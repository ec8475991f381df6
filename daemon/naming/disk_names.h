#pragma once

#include <filesystem>

#include "lib/profile/profile.h"

namespace iolens {

/// What people call the disks, by the kernel's disk sequence number, which is never reused.
class DiskNames {
  public:
    explicit DiskNames(std::filesystem::path sys_block = "/sys/block")
        : sys_block_(std::move(sys_block)) {}

    /// Call once per drain, before learn(). Forgets disks that have not been seen for a while.
    void advance();
    void learn(uint64_t diskseq, const std::string& kernel_name);

    /// The label `device` of a disk that has been learnt.
    const std::string& name(uint64_t diskseq);

    /// Adds `device`, and `kname`, `partition`, `level` and `multipath` where they say more.
    void describe(uint64_t diskseq, uint32_t partition, RowLabels& labels);

  private:
    struct Disk {
        std::string kernel_name;
        std::string name;
        uint32_t level = 0;
        bool multipath = false;
        Duration seen_at;
        Duration read_at = -absl::InfiniteDuration();
    };

    void read(Disk& disk) const;

    std::filesystem::path sys_block_;
    absl::flat_hash_map<uint64_t, Disk> disks_;
    Duration now_;
};

/// nvme0n1 for the hidden path nvme0c1n1; any other name as it is.
std::string multipath_head(const std::string& name);

}  // namespace iolens
