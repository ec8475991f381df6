// The daemon's side of the log that bpf/capture.h writes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bpf/abi.h"

namespace iolens {

/// Beside a log's limit: it has room for one record past that.
inline constexpr uint32_t kLogOverhead = sizeof(abi::origin_log) + abi::MAX_ORIGIN_BYTES;

struct Origin {
    abi::origin task;
    std::vector<std::byte> note;
    std::vector<uint64_t> kernel;  // leaf first
    std::vector<uint64_t> user;
    std::shared_ptr<const abi::file_name> file;
};

/// Empties it.
std::vector<Origin> take_origins(std::span<std::byte> memory);

}  // namespace iolens
