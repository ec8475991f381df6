#pragma once

#include "bpf/abi.h"
#include "daemon/naming/mounts.h"
#include "lib/profile/profile.h"

namespace iolens {

/// MAJOR:MINOR
std::string device_text(uint32_t device);

struct NamedFile {
    std::string path;  // starts with "..." if its beginning is not known
    std::string mount;
    std::string type;
};

/// Turns the names that the programs found in memory into paths. One that a kernel worker met has
/// no mount: it gets the path that a process was last seen to use, or else the host's.
class FileNames {
  public:
    explicit FileNames(std::filesystem::path root = "/") : root_(std::move(root)) {}

    /// Once per drain, before the others.
    void advance(Duration now);
    /// With every name of a drain, before of().
    void learn(const abi::file_name& name);
    NamedFile of(const abi::file_name& name);

  private:
    /// What is not used for a while is forgotten, and so is all if there is too much.
    template <typename Key>
    struct Recent {
        absl::flat_hash_map<Key, NamedFile> now, before;

        const NamedFile* find(const Key& key) const {
            for (const auto* known : {&now, &before})
                if (const auto found = known->find(key); found != known->end())
                    return &found->second;
            return nullptr;
        }
        void age() { before = std::exchange(now, {}); }
    };

    const std::vector<Mount>& host_mounts_of(uint32_t device);
    void read_host_mounts();
    NamedFile place_within(const abi::file_name& name, const std::string& path);
    NamedFile place_file_system(uint32_t device);

    std::filesystem::path root_;
    Duration now_;
    Duration aged_at_;
    Duration read_at_ = -absl::InfiniteDuration();
    Recent<std::pair<uint32_t, uint64_t>> files_;  // by device and inode
    Recent<uint32_t> whole_mounts_;
    std::map<std::string, std::vector<Mount>> host_mounts_;  // by MAJOR:MINOR
};

}  // namespace iolens
