#pragma once

#include <memory>
#include <mutex>

#include <absl/container/flat_hash_map.h>

#include "lib/base/unique_fd.h"
#include "lib/base/worker.h"
#include "lib/elf/elf_symbols.h"

namespace iolens {

/// The symbols of executables and libraries, read in the background and cached up to a limit.
/// A file is known by its identity: "file:" and its device, inode, size and change time.
class Binaries {
  public:
    static constexpr std::string_view kIdentityPrefix = "file:";

    /// Starts reading an O_PATH descriptor's file, if it is new. Returns its identity, or nothing
    /// if it is not a regular file. This can block on the file's disk; the others cannot.
    std::string request(UniqueFd file);

    /// Null until it has been read.
    std::shared_ptr<const ElfSymbols> find(const std::string& identity);

    /// Whether it has been read or is waiting to be.
    bool contains(const std::string& identity);

    void wait(Duration patience) { reader_.wait_until_idle(patience); }
    /// Waits only if a file has been requested since the last call.
    void wait_for_new(Duration patience) {
        if (requested_.exchange(false)) wait(patience);
    }

  private:
    struct Entry {
        std::shared_ptr<const ElfSymbols> symbols;
        uint64_t last_use = 0;
    };
    struct Cache {
        std::mutex mutex;
        absl::flat_hash_map<std::string, Entry> entries;
        size_t bytes = 0;
        uint64_t clock = 0;

        void store(const std::string& identity, ElfSymbols symbols);
    };

    std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
    std::atomic<bool> requested_ = false;
    Worker reader_{256};
};

}  // namespace iolens
