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

/// Sets --since and --until to the period of the same length before a span.
void ask_for_the_time_before(Span span, Arguments& arguments);

bool has_baseline(const Arguments& arguments);

/// What the --baseline flags leave open is as in the other. With none, it is the time just before.
StatusOr<Comparison> load_comparison(const Arguments& arguments, const Selection& selection);

}  // namespace iolens
