#pragma once

#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace iolens {

/// One zstd frame, with a checksum.
std::string compress(std::string_view bytes);

/// Fails on damage, and on more than 1 GiB.
StatusOr<std::string> decompress(std::string_view frame);

std::string gzip(std::string_view bytes);
StatusOr<std::string> gunzip(std::string_view bytes, size_t limit);

}  // namespace iolens
