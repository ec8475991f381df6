// The tables that each source fills.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

struct TableSpec {
    std::string name;
    std::string event;
    std::string unit;  // empty if it depends on the machine
    Names labels;      // that Source::describe() gives
    bool has_totals = false;
    bool has_histogram = false;
    Names sample_labels;  // that Source::describe_sample() gives

    /// With the labels that every table has.
    TableHeader header() const;
};

inline constexpr std::string_view kFunctionPrefix = "func:";

// In the order of the source's enum in bpf/abi.h.
std::vector<TableSpec> block_tables();
std::vector<TableSpec> sleep_tables();
std::vector<TableSpec> lock_tables();

/// A built-in table, or else what is known from the name of one that a user asks for.
TableSpec table_named(const std::string& name);

}  // namespace iolens
