#pragma once

#include "bpf/unwind_abi.h"
#include "daemon/kernel/bpf_object.h"
#include "lib/base/unique_fd.h"

namespace iolens {

/// The daemon's side of the maps of bpf/unwind.h, which all sources share. Safe for any thread.
class UnwindMaps {
  public:
    static StatusOr<std::shared_ptr<UnwindMaps>> create();

    /// Before the object is loaded.
    void share_with(BpfObject& object) const;

    // These two wait for an RCU grace period.
    Status put_table(uint64_t id, std::span<const abi::unwind_row> rows) const;
    void remove_table(uint64_t id) const;

    /// False if there is no room.
    bool put_process(uint32_t pid, const abi::process_code& code) const;
    void remove_process(uint32_t pid) const;

    /// Gives `take` each request as it comes, until asked to stop. For one thread.
    void serve_requests(const std::stop_token& stop,
                        std::function<void(const abi::unwind_request&)> take) const;

  private:
    UniqueFd processes_, tables_, requests_, stashes_;
};

}  // namespace iolens
