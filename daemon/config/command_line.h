#pragma once

#include <optional>

#include "daemon/config/settings.h"

namespace iolens {

struct CommandLine {
    std::string config;
    bool check_only = false;
    std::vector<std::pair<const Setting*, Setting::Values>> flags;

    /// Nothing, once --help or --version has been answered.
    static StatusOr<std::optional<CommandLine>> parse(int argc, const char* const* argv);

    /// The defaults, under the config file as it is now, under the flags.
    StatusOr<Options> load() const;
};

}  // namespace iolens
