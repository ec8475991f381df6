// From a victim, through those that it waits for, to whoever is at the root.
#pragma once

#include "lib/diagnose/stall.h"

namespace iolens {

/// Fills in the chain, and the culprit if it ends at a process.
void follow_chain(const Inquiry& inquiry, const Stall& stall, Finding& finding);

}  // namespace iolens
