// From a victim, through those that it waits for, to whoever is at the root.
#pragma once

#include "lib/diagnose/stall.h"

namespace iolens {

/// Whether others' requests are what the stall's own wait behind.
bool is_crowded_out(const Inquiry& inquiry, const Stall& stall, const Queue& queue);

/// Fills in the chain, and the culprit if it ends at a process.
void follow_chain(const Inquiry& inquiry, const Stall& stall, Finding& finding);

}  // namespace iolens
