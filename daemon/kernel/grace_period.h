#pragma once

#include "lib/base/status.h"
#include "lib/base/unique_fd.h"

namespace iolens {

/// Waits for every BPF program that is running to return.
///
/// The kernel does that on each update of a map of maps. Updating one that no program uses gives
/// the guarantee to a plain generation number, and keeps a second lookup out of the hot paths.
class GracePeriod {
  public:
    static StatusOr<GracePeriod> create();
    Status wait() const;

  private:
    UniqueFd inner_;
    UniqueFd outer_;
};

}  // namespace iolens
