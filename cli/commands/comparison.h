// The two profiles of `diff`, and of `export` with a baseline.
#pragma once

#include "cli/commands/io.h"

namespace iolens {

struct Comparison {
    struct Side {
        Arguments arguments;  // as if it had been asked for alone
        Profile profile;
    };

    Side baseline;
    Side other;
};

bool has_baseline(const Arguments& arguments);

/// What the --baseline flags leave open is as in the other. With none, it is the time just before.
StatusOr<Comparison> load_comparison(const Arguments& arguments, const Selection& selection);

}  // namespace iolens
