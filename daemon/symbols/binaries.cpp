#include "daemon/symbols/binaries.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/elf/unwind_table.h"

namespace iolens {
namespace {

constexpr size_t kEntryBytes = 64 << 10;  // which also bounds the number of entries
constexpr size_t kLargestPerfMap = 32 << 20;
constexpr size_t kLargeFile = 3 << 20;

/// Every 64-bit process has the same as ours.
StatusOr<ElfFile> own_vdso() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (!header) return absl::NotFoundError("");
    return ElfFile::of_bytes({reinterpret_cast<const char*>(header),
                              header->e_shoff + size_t{header->e_shnum} * header->e_shentsize});
}

/// A file as it is read, with what keeps it open.
struct Opened {
    explicit Opened(const Binaries::File& file)
        : fd(file.owner->open_for_reading(file.place)),
          elf(file.identity == Binaries::kVdso ? own_vdso() : ElfFile::open(fd.get())) {}

    UniqueFd fd;
    StatusOr<ElfFile> elf;
};

ElfSymbols read_symbols(const Binaries::File& file) {
    const Opened opened(file);
    if (file.is_perf_map)
        return read_perf_map(read_file(path_of(opened.fd), kLargestPerfMap).value_or(""));
    if (!opened.elf.ok()) return {};
    return read_elf_symbols(*opened.elf, file.path, [&](const std::string& path) {
        UniqueFd place = file.owner->locate(path);
        // A container's debug files may be installed on its host.
        if (!place && path.starts_with("/usr/lib/debug/.build-id/"))
            place = ProcessFiles(getpid()).locate(path);
        return file.owner->open_for_reading(place);
    });
}

}  // namespace

struct Binaries::Cache {
    struct Entry {
        std::shared_ptr<const ElfSymbols> symbols;
        size_t bytes = 0;
        uint64_t last_use = 0;
    };

    std::shared_ptr<const UnwindMaps> maps;
    size_t limit = 0;
    std::mutex mutex;
    absl::flat_hash_map<std::string, Entry> entries;
    size_t bytes = 0;
    uint64_t clock = 0;

    /// A file that cannot be read gets a table too, so that the kernel stops asking for it.
    void compile(const File& file) {
        if (!maps || file.is_perf_map) return;
        const Opened opened(file);
        const std::vector<abi::unwind_row> rows =
            opened.elf.ok() ? compile_unwind_table(*opened.elf) : std::vector<abi::unwind_row>(1);
        charge(file.identity, rows.size() * sizeof(abi::unwind_row), nullptr);
        if (const Status status = maps->put_table(table_id(file.identity), rows); !status.ok())
            spdlog::debug("{}", message(status));
    }

    void name(const File& file) {
        auto symbols = std::make_shared<const ElfSymbols>(read_symbols(file));
        const size_t size = symbols->functions.memory();
        charge(file.identity, size + kEntryBytes, std::move(symbols));
        if (size > kLargeFile) malloc_trim(0);
    }

    /// Evicts what has been used least lately, but nothing that is still being read.
    void charge(const std::string& identity, size_t size,
                std::shared_ptr<const ElfSymbols> symbols) {
        std::vector<std::string> evicted;
        std::unique_lock lock(mutex);
        while (bytes + size > limit) {
            const auto oldest = std::ranges::min_element(entries, {}, [](const auto& entry) {
                return entry.second.symbols ? entry.second.last_use : UINT64_MAX;
            });
            if (!oldest->second.symbols) break;
            bytes -= oldest->second.bytes;
            evicted.push_back(oldest->first);
            entries.erase(oldest);
        }
        Entry& entry = entries[identity];
        entry = {std::move(symbols), entry.bytes + size, ++clock};
        bytes += size;
        lock.unlock();
        for (const std::string& gone : evicted)
            if (maps) maps->remove_table(table_id(gone));
    }
};

Binaries::Binaries(std::shared_ptr<const UnwindMaps> maps, size_t limit_bytes)
    : cache_(std::make_shared<Cache>()) {
    cache_->maps = std::move(maps);
    cache_->limit = limit_bytes;
}

/// A name can be filled in later, but a stack cannot, so tables have threads to themselves.
void Binaries::request(File wanted) {
    const auto file = std::make_shared<const File>(std::move(wanted));
    struct statx about{};
    statx(file->place.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &about);
    Worker& compiler = about.stx_size > kLargeFile ? slow_compiler_ : compiler_;
    const std::scoped_lock lock(cache_->mutex);
    if (cache_->entries.contains(file->identity)) return;
    const auto read = [cache = cache_, namer = namer_, file] {
        cache->compile(*file);
        if (!namer->post([cache, file] { cache->name(*file); })) cache->name(*file);
    };
    if (compiler.post(read)) cache_->entries[file->identity] = {};
    requested_ = true;
}

Duration Binaries::wait_for_tables(Duration patience) {
    const Duration start = monotonic_time();
    compiler_.wait_until_idle(patience);
    slow_compiler_.wait_until_idle(start + patience - monotonic_time());
    return monotonic_time() - start;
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

}  // namespace iolens
