#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

using Stalls = std::map<std::vector<std::string>, Finding>;

/// Finds the hangs and the sudden, severe stalls of each interval, as `explain` would. Its baseline
/// is a recent interval that had none.
class StallFinder {
  public:
    /// The costliest of each wait and mount, by those two.
    Stalls observe(const Profile& interval);

  private:
    std::shared_ptr<const Profile> calm_;
    // The interval before a stall may have its beginning, so one is used only once the next is calm
    // too.
    std::shared_ptr<const Profile> last_;
};

}  // namespace iolens
