// What the declarations add up to.
#pragma once

#include <functional>
#include <vector>

#include "lib/schema/tables.h"

namespace iolens::schema {

/// The built-in events, which are all on by default, in the order of reports.
std::vector<std::string> events();

std::vector<std::string> labels_where(const std::function<bool(const Label&)>& test);
std::vector<std::string> labels_of(Scope scope);

}  // namespace iolens::schema
