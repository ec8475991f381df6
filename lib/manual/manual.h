// Man pages and shell completion, made from the flags themselves so that they cannot drift.
#pragma once

#include <string>

namespace CLI {
class App;
}

namespace iolens {

/// Adds the hidden flag --print man|bash|zsh, which ends the parse as --help does.
void add_manual_flag(CLI::App& app, int section);

}  // namespace iolens
