#include "lib/manual/mistake.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace iolens {

std::string describe_mistake(const CLI::App& app, const CLI::ParseError& mistake) {
    const auto chosen = app.get_subcommands();
    return fmt::format("{} (see {} {}--help)",
                       app.remaining_size(true) > 0
                           ? CLI::ExtrasError(app.remaining_for_passthrough(true)).what()
                           : mistake.what(),
                       app.get_name(), chosen.empty() ? "" : chosen.front()->get_name() + " ");
}

}  // namespace iolens
