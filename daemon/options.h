#pragma once

#include <optional>

#include "daemon/collect/catalogue.h"
#include "lib/base/address.h"

namespace iolens {

struct Options {
    std::vector<std::string> listen = {kDefaultAddress};
    std::vector<std::string> events = default_events();
    Duration interval = absl::Seconds(10);
    Duration drain_period = absl::Seconds(1);
    SourceSettings sources;
    bool verbose = false;
};

/// Nothing, once --help or --version has been answered.
StatusOr<std::optional<Options>> parse_options(int argc, char** argv);

}  // namespace iolens
