#include "daemon/kernel/origin_log.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace iolens {
namespace {

/// Before Linux 6.1 a record can be torn by an interrupt, and before 5.12 there can be gaps.
bool is_whole(const abi::origin& task) {
    const size_t words = (sizeof task + task.note_bytes) / sizeof(uint64_t) + task.kernel_frames +
                         task.user_frames + task.file_words;
    if (words * sizeof(uint64_t) > abi::MAX_ORIGIN_BYTES) return false;
    uint64_t hash = abi::ORIGIN_HASH_SEED;
    for (const uint64_t word : std::span(&task.id, words).subspan(1)) hash = abi::mix(hash, word);
    return task.id == (hash | 1);
}

}  // namespace

std::vector<Origin> take_origins(std::span<std::byte> memory) {
    auto& log = *reinterpret_cast<abi::origin_log*>(memory.data());
    const size_t end = std::min<size_t>(std::exchange(log.used, 0), memory.size() - kLogOverhead);
    const std::byte* records = memory.data() + sizeof log;
    std::vector<Origin> origins;
    for (const std::byte* at = records; at < records + end;) {
        const auto& task = *reinterpret_cast<const abi::origin*>(at);
        if (!is_whole(task)) {
            at += sizeof(uint64_t);
            continue;
        }
        const std::byte* note = at + sizeof task;
        const auto* kernel = reinterpret_cast<const uint64_t*>(note + task.note_bytes);
        const uint64_t* user = kernel + task.kernel_frames;
        origins.push_back({task,
                           {note, note + task.note_bytes},
                           {kernel, user},
                           {user, user + task.user_frames}});
        const uint64_t* name = user + task.user_frames;
        at = reinterpret_cast<const std::byte*>(name + task.file_words);
        if (!task.file_words) continue;
        const auto file = std::make_shared<abi::file_name>();
        std::memcpy(file.get(), name, task.file_words * sizeof *name);
        origins.back().file = file;
    }
    return origins;
}

}  // namespace iolens
