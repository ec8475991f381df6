#include "daemon/symbols/binaries.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace iolens {
namespace {

constexpr size_t kCacheBytes = 48 << 20;

size_t cost(const ElfSymbols& symbols) {
    return symbols.functions.memory() + 8192;  // which also bounds the number of entries
}

}  // namespace

std::string Binaries::request(UniqueFd file) {
    struct stat info{};
    if (fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) return "";
    std::string identity =
        fmt::format("{}{:x}:{}:{}:{}.{}", kIdentityPrefix, info.st_dev, info.st_ino, info.st_size,
                    info.st_mtim.tv_sec, info.st_mtim.tv_nsec);

    const std::scoped_lock lock(cache_->mutex);
    if (cache_->entries.contains(identity)) return identity;
    const auto read = [cache = cache_, identity,
                       file = std::make_shared<UniqueFd>(std::move(file))] {
        const UniqueFd readable(open(fmt::format("/proc/self/fd/{}", file->get()).c_str(),
                                     O_RDONLY | O_NONBLOCK | O_CLOEXEC));
        cache->store(identity, read_elf_symbols(readable.get()).value_or(ElfSymbols{}));
    };
    if (reader_.post(read)) cache_->entries[identity] = {};
    requested_ = true;
    return identity;
}

std::shared_ptr<const ElfSymbols> Binaries::find(const std::string& identity) {
    const std::scoped_lock lock(cache_->mutex);
    const auto entry = cache_->entries.find(identity);
    if (entry == cache_->entries.end()) return nullptr;
    entry->second.last_use = ++cache_->clock;
    return entry->second.symbols;
}

bool Binaries::contains(const std::string& identity) {
    const std::scoped_lock lock(cache_->mutex);
    return cache_->entries.contains(identity);
}

void Binaries::Cache::store(const std::string& identity, ElfSymbols symbols) {
    const std::scoped_lock lock(mutex);
    while (bytes > 0 && bytes + cost(symbols) > kCacheBytes) {
        const auto oldest = std::ranges::min_element(entries, {}, [](const auto& entry) {
            return entry.second.symbols ? entry.second.last_use : UINT64_MAX;
        });
        bytes -= cost(*oldest->second.symbols);
        entries.erase(oldest);
    }
    bytes += cost(symbols);
    entries[identity] = {std::make_shared<ElfSymbols>(std::move(symbols)), ++clock};
}

}  // namespace iolens
