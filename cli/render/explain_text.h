#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

std::string explain_text(const Diagnosis& diagnosis, bool of_file);

}  // namespace iolens
