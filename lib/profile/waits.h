// A long wait is booked in parts, as its time passes.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

/// Gives the earlier parts of each wait that has ended the stack and labels of its last part, which
/// alone knows the user stack and the waker. Each keeps its own holder. No sum changes.
void join_waits(Profile& profile);

/// Whether a wait may have another value for that key once it has ended.
bool is_known_at_the_end(std::string_view key);

}  // namespace iolens
