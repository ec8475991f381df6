#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

/// Finds the hangs and the sudden, severe stalls of each interval, as `explain` would. Its baseline
/// is a recent interval that had none.
class StallFinder {
  public:
    /// The costliest of each wait.
    std::map<std::string, Finding> observe(const Profile& interval);

  private:
    std::shared_ptr<const Profile> calm_;
    // The interval before a stall may have its beginning, so one is used only once the next is calm
    // too.
    std::shared_ptr<const Profile> last_;
};

}  // namespace iolens
