// The memory that all callers share, and the profiles that grow in it.
#pragma once

#include <semaphore>

#include "daemon/store/timeline.h"
#include "lib/base/allowance.h"
#include "lib/query/selection.h"

namespace iolens {

struct CallersMemory {
    Allowance bytes{384 << 20};
    /// A merge is charged for only once it is done, so few may run at once.
    std::counting_semaphore<> merges{2};

    Status refusal() const;
};

/// What one caller is sent next, while its pieces come in.
class Gathering {
  public:
    Gathering(CallersMemory& memory, Selection selection, size_t most_stacks)
        : memory_(memory),
          share_(memory.bytes),
          selection_(std::move(selection)),
          most_stacks_(most_stacks) {}

    /// Fails if the memory is spent. What will be `kept` for later pieces must leave a third of it
    /// to those who hold theirs only for a moment.
    Status add(const Piece& piece, bool kept);
    void clear();

    Profile profile;

  private:
    CallersMemory& memory_;
    Allowance::Share share_;
    const Selection selection_;
    const size_t most_stacks_;
};

}  // namespace iolens
