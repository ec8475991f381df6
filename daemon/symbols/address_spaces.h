#pragma once

#include <map>
#include <vector>

#include "daemon/symbols/binaries.h"

namespace iolens {

struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    std::string path;      // or a name in brackets
    bool opened = false;   // files are opened only once a frame lies in them
    std::string identity;  // see Binaries

    bool is_file() const { return path.starts_with('/'); }
};

/// The executable mappings of a process.
struct AddressSpace {
    std::vector<Mapping> mappings;

    static AddressSpace parse(std::string_view proc_maps);
    const Mapping* find(uint64_t address) const;
};

struct ProcessKey {
    uint32_t pid;
    uint64_t image;  // see abi::origin
    auto operator<=>(const ProcessKey&) const = default;
};

/// Remembers processes' mappings, also for a while after they exit. They are read in the
/// background: a process that is stuck in I/O can hold the lock on them.
class AddressSpaces {
  public:
    using Stacks = std::vector<const std::vector<uint64_t>*>;

    explicit AddressSpaces(std::shared_ptr<Binaries> binaries);

    /// Reads what these stacks need, and gives up waiting after `patience`.
    void prepare(const std::map<ProcessKey, Stacks>& wanted, Duration patience);

    /// Never null; empty if the process was not seen alive.
    std::shared_ptr<const AddressSpace> find(ProcessKey process) const;

  private:
    struct Entry {
        std::shared_ptr<const AddressSpace> space = std::make_shared<AddressSpace>();
        Duration read_at = -absl::InfiniteDuration();
        Duration used_at;
        bool reading = false;
    };
    struct Cache {
        std::mutex mutex;
        std::map<ProcessKey, Entry> entries;
        std::shared_ptr<Binaries> binaries;

        bool serves(const Entry& entry, const Stacks& stacks) const;
        void read(ProcessKey process, const std::vector<uint64_t>& addresses);
    };

    std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
    Worker reader_{4096};
};

}  // namespace iolens
