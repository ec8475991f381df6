#pragma once

#include "cli/tui/browser.h"

namespace iolens {

/// It runs on another thread, and must own all that it touches: a slow one is left behind.
using Fetch = std::function<StatusOr<Snapshot>(const Request&)>;

/// Takes the terminal until the user quits.
Status run_terminal(Browser browser, const Fetch& fetch);

}  // namespace iolens
