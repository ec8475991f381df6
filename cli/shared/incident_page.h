// Gathers what the page of `export` shows.
#pragma once

#include "cli/shared/comparison.h"

namespace iolens {

StatusOr<std::string> incident_page(const ProfileSource& source, const ReportSpec& spec,
                                    const BaselineOptions& baseline);

}  // namespace iolens
