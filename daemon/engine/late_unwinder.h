#pragma once

#include "daemon/kernel/probe.h"
#include "daemon/symbols/symbolizer.h"

namespace iolens {

/// Completes the user stacks that came before their tables, from copies that stay in the kernel.
class LateUnwinder {
  public:
    /// `object` is bpf/late_unwind.bpf.c.
    static StatusOr<LateUnwinder> start(BpfObject object, const UnwindMaps& maps);

    /// Then frees the copies that were taken before `drained_at`, on the monotonic clock.
    void complete(std::vector<Origin*> origins, Symbolizer& symbols, Duration drained_at);

  private:
    LateUnwinder(BpfObject object, abi::late_walk* walk)
        : object_(std::move(object)), walk_(walk) {}

    /// False if it still needs a table.
    bool walk(Origin& origin);

    BpfObject object_;
    abi::late_walk* walk_;
};

}  // namespace iolens
