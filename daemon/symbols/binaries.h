#pragma once

#include "daemon/kernel/unwind_maps.h"
#include "daemon/symbols/process_files.h"
#include "lib/base/worker.h"
#include "lib/elf/elf_symbols.h"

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

    void wait(Duration patience) {
        namer_->wait_until_idle(patience - std::min(patience, wait_for_tables(patience)));
    }
    /// Waits only if a file has been requested since the last call.
    void wait_for_new(Duration patience) {
        if (requested_.exchange(false)) wait(patience);
    }

  private:
    struct Cache;

    /// Returns how long it took.
    Duration wait_for_tables(Duration patience);

    std::shared_ptr<Cache> cache_;
    std::atomic<bool> requested_ = false;
    std::shared_ptr<Worker> namer_ = std::make_shared<Worker>(256);
    Worker compiler_{256};
    Worker slow_compiler_{256};  // so that no small file waits behind a large one
};

}  // namespace iolens
