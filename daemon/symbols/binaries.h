#pragma once

#include "daemon/kernel/unwind_maps.h"
#include "daemon/symbols/process_files.h"
#include "lib/base/worker.h"
#include "lib/elf/elf_symbols.h"
#include "lib/profile/profile.h"

namespace iolens {

/// The symbols and unwind tables of executables and libraries, read in the background and cached up
/// to a limit. A file is known by its identity; see ProcessFiles. No call here waits for a disk.
class Binaries {
  public:
    static constexpr const char* kVdso = "file:vdso";

    struct File {
        std::string identity;
        std::string path;  // as the process sees it
        UniqueFd place;
        std::shared_ptr<const ProcessFiles> owner;
        bool is_perf_map = false;
    };

    /// Without maps, there are symbols alone.
    explicit Binaries(std::shared_ptr<const UnwindMaps> maps = nullptr,
                      size_t limit_bytes = 64 << 20);

    /// Starts reading a file, if it is new.
    void request(File file);

    /// Null until it has been read.
    std::shared_ptr<const ElfSymbols> find(const std::string& identity);
    /// Whether it has been read or is waiting to be.
    bool contains(const std::string& identity);

    /// The key of its table in the kernel.
    static uint64_t table_id(const std::string& identity) {
        return std::hash<std::string>()(identity) | 1;
    }

    /// Drops the files that have been in no such list, and not been asked for, for `kept_for`.
    /// It waits for the kernel.
    void keep_only(const Names& mapped, Duration kept_for);

    void wait_for_tables(Duration patience);
    /// For the symbols too.
    void wait(Duration patience);
    /// Waits only if a file has been requested since the last call.
    void wait_for_new(Duration patience) {
        if (requested_.exchange(false)) wait(patience);
    }

  private:
    struct Cache;

    struct Lane;

    std::vector<std::shared_ptr<Lane>> lanes();

    std::shared_ptr<Cache> cache_;
    std::atomic<bool> requested_ = false;
    std::mutex lanes_mutex_;
    std::map<uint64_t, std::shared_ptr<Lane>> lanes_;  // by file system
};

}  // namespace iolens
