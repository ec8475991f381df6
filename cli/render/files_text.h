#pragma once

#include "cli/render/columns.h"
#include "lib/query/files.h"
#include "lib/query/slow.h"

namespace iolens {

Columns file_columns(const std::vector<FileUse>& uses, const std::string& title, size_t most,
                     const Coverage& coverage);
/// Lines that start with "# ".
std::string file_notes(const FileView& view);

/// With `stacks`, it is about one path: it has processes, and not directories.
std::string files_text(const FileView& view, size_t most,
                       const std::optional<std::vector<Report>>& stacks);

std::string slow_notes(const SlowView& view);
Columns slow_columns(const SlowView& view);
std::string slow_text(const SlowView& view);

}  // namespace iolens
