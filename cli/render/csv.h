#pragma once

#include <string>

namespace iolens {

/// One list of a command's JSON, as CSV with a header: a column for each field that is no list or
/// object. Text that a spreadsheet would run as a formula gets an apostrophe in front. `common`
/// names a field of the whole, which each row then starts with.
std::string csv_of(const std::string& json, const std::string& list, bool with_header = true,
                   const std::string& common = "");

}  // namespace iolens
