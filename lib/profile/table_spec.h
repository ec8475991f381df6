// A table that the daemon fills: a declared one, or one of an event that the user names.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

struct TableSpec {
    TableHeader header;  // with the labels that every table has, and no time
    bool has_histogram = false;

    static TableSpec of(const schema::Table& declared);
};

inline constexpr std::string_view kFunctionPrefix = "func:";

/// A built-in table, or else what is known from the name of one that a user asks for.
TableSpec table_named(std::string_view name);

}  // namespace iolens
