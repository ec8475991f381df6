#pragma once

#include "cli/render/columns.h"
#include "lib/diagnose/diagnose.h"

namespace iolens {

std::string explain_text(const Diagnosis& diagnosis, bool of_file);

// Its parts, which the page has too.

/// Lines that start with "# ": what was not measured, and the caveats.
std::string diagnosis_notes(const Diagnosis& diagnosis, bool of_file);
/// The threads' time, and the busiest devices.
std::vector<Columns> overview_tables(const Diagnosis& diagnosis);
/// What is said when there is no finding.
std::string verdict_text(const Diagnosis& diagnosis, bool of_file);
std::string finding_title(const Diagnosis& diagnosis, const Finding& finding);
/// Titles and texts. A line that goes on from the one before has no title.
std::vector<std::pair<std::string, std::string>> finding_lines(const Finding& finding);

}  // namespace iolens
