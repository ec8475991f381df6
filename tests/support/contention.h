// Workloads that contend for a lock, and their calm twins.
#pragma once

#include "tests/support/disks.h"

namespace iolens::test {

/// A file system with the files `one` and `two`, of 64 MiB (less in a guest).
class Contention {
  public:
    explicit Contention(const std::string& type = "ext4");

    /// Two readers of `one`, and a writer that appends to `appended`, 500 times a second.
    /// Options that follow are the writer's.
    std::string inode_load(const std::string& appended, int seconds) const;
    /// `contexts` is shared or private. It prints the reads per second.
    std::string aio_load(const std::string& contexts, int seconds) const;

    /// The name that iolens should give the i_rwsem of `one`.
    std::string inode_lock() const;

    LoopDisk disk{"2G"};
    Filesystem filesystem;
};

}  // namespace iolens::test
