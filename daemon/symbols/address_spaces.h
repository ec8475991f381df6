#pragma once

#include "daemon/symbols/address_space.h"
#include "daemon/symbols/binaries.h"

namespace iolens {

/// See abi::process_key.
struct ProcessKey {
    uint32_t pid;
    uint64_t image;
    uint64_t code_end;

    static ProcessKey of(const abi::process_key& key) { return {key.pid, key.image, key.code_end}; }
    auto operator<=>(const ProcessKey&) const = default;
};

/// Remembers processes' mappings, also for a while after they exit, and gives them to the kernel's
/// unwinder. They are read in the background: a process that is stuck in I/O can hold the lock on
/// them.
class AddressSpaces {
  public:
    using Stacks = std::vector<const std::vector<uint64_t>*>;

    AddressSpaces(std::shared_ptr<Binaries> binaries,
                  const std::shared_ptr<const UnwindMaps>& maps);

    /// Reads what these stacks need, and gives up waiting after `patience`.
    void prepare(const std::map<ProcessKey, Stacks>& wanted, Duration patience);

    /// Never null; empty if the process was not seen alive.
    std::shared_ptr<const AddressSpace> find(ProcessKey process) const;

  private:
    class Cache;

    void answer(const abi::unwind_request& request);
    Worker& reader_of(ProcessKey process) { return readers_[process.pid % readers_.size()]; }

    std::shared_ptr<Cache> cache_;
    std::array<Worker, 3> readers_{Worker(1024), Worker(1024),
                                   Worker(1024)};  // so that one stuck process holds up few
    Worker sweeper_{1};
    Duration swept_at_ = monotonic_time();
    Duration answering_from_;
    std::jthread listener_;
};

}  // namespace iolens
