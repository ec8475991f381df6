// The labels `file` and `dir`.
#pragma once

#include "lib/profile/profile.h"

namespace iolens {

// What stands for a file in a file system's own I/O.
inline constexpr std::string_view kJournal = "[journal]";
inline constexpr std::string_view kMetadata = "[metadata]";

/// Empty for what is no path.
std::string_view directory_of(std::string_view file);

/// Keeps the names of each table's `most` heaviest files. The others become DIRECTORY/[other] and,
/// while there are more than `most` of those, the lighter ones move up a directory.
void fold_rare_files(Profile& profile, size_t most);
void fold_rare_files(Rows& rows, size_t most, Dictionary& dictionary);

}  // namespace iolens
