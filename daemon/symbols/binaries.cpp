#include "daemon/symbols/binaries.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <semaphore>

#include "lib/base/file.h"
#include "lib/elf/unwind_table.h"

namespace iolens {
namespace {

constexpr size_t kEntryBytes = 64 << 10;  // which also bounds the number of entries
constexpr size_t kLargestPerfMap = 32 << 20;
constexpr size_t kLargeFile = 3 << 20;
constexpr size_t kMostLanes = 16;
constexpr Duration kHungAfter = absl::Seconds(1);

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
        Duration wanted_at = monotonic_time();
    };

    std::shared_ptr<const UnwindMaps> maps;
    size_t limit = 0;
    std::mutex mutex;
    absl::flat_hash_map<std::string, Entry> entries;
    size_t bytes = 0;
    uint64_t clock = 0;
    std::counting_semaphore<> large_reads{2};

    /// Reading a large file takes much memory, so few do at once, unless those hang.
    std::shared_ptr<void> await_turn(bool large) {
        if (!large || !large_reads.try_acquire_for(absl::ToChronoSeconds(5 * kHungAfter)))
            return {};
        return {this, [](Cache* cache) { cache->large_reads.release(); }};
    }

    /// A file that cannot be read gets a table too, so that the kernel stops asking for it.
    void compile(const File& file, bool large) {
        if (!maps || file.is_perf_map) return;
        const auto turn = await_turn(large);
        const Opened opened(file);
        const std::vector<abi::unwind_row> rows =
            opened.elf.ok() ? compile_unwind_table(*opened.elf) : std::vector<abi::unwind_row>(1);
        charge(file.identity, rows.size() * sizeof(abi::unwind_row), nullptr);
        if (const Status status = maps->put_table(table_id(file.identity), rows); !status.ok())
            spdlog::debug("{}", message(status));
    }

    void name(const File& file, bool large) {
        const auto turn = await_turn(large);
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

/// The threads for one file system, which may hang. A name can be filled in later, but a stack only
/// for a moment, so tables have threads to themselves.
struct Binaries::Lane {
    std::shared_ptr<Worker> namer = std::make_shared<Worker>(256);
    Worker compiler{256};
    Worker slow_compiler{256};  // so that no small file waits behind a large one

    bool is_idle_by(Duration deadline) {
        return std::ranges::all_of(
            std::array{&compiler, &slow_compiler, namer.get()},
            [&](Worker* one) { return one->wait_until_idle(deadline - monotonic_time()); });
    }
};

Binaries::Binaries(std::shared_ptr<const UnwindMaps> maps, size_t limit_bytes)
    : cache_(std::make_shared<Cache>()) {
    cache_->maps = std::move(maps);
    cache_->limit = limit_bytes;
}

void Binaries::request(File wanted) {
    const auto file = std::make_shared<const File>(std::move(wanted));
    struct statx about{};
    statx(file->place.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &about);
    const uint64_t device = uint64_t{about.stx_dev_major} << 32 | about.stx_dev_minor;

    const std::scoped_lock lock(lanes_mutex_, cache_->mutex);
    if (cache_->entries.contains(file->identity)) return;
    if (!lanes_.contains(device)) {
        std::erase_if(lanes_, [](const auto& lane) { return lane.second->is_idle_by({}); });
        if (lanes_.size() >= kMostLanes) return;
        lanes_[device] = std::make_shared<Lane>();
    }
    Lane& lane = *lanes_[device];
    const bool large = about.stx_size > kLargeFile;
    const auto read = [cache = cache_, namer = lane.namer, file, large] {
        cache->compile(*file, large);
        const auto name = [cache, file, large] { cache->name(*file, large); };
        if (!namer->post(name)) name();
    };
    if ((large ? lane.slow_compiler : lane.compiler).post(read))
        cache_->entries[file->identity] = {};
    requested_ = true;
}

void Binaries::keep_only(const Names& mapped, Duration kept_for) {
    const Duration now = monotonic_time();
    std::unique_lock lock(cache_->mutex);
    auto& entries = cache_->entries;
    for (auto& [identity, entry] : entries)
        if (mapped.contains(identity)) entry.wanted_at = monotonic_time();
    while (true) {
        const auto unused = std::ranges::find_if(entries, [&](const auto& entry) {
            return entry.second.symbols && entry.second.wanted_at < now - kept_for;
        });
        if (unused == entries.end()) return;
        const std::string identity = unused->first;
        // The table first: while its entry is there, no one puts in a new one.
        lock.unlock();
        if (cache_->maps) cache_->maps->remove_table(table_id(identity));
        lock.lock();
        if (const auto gone = entries.extract(identity)) cache_->bytes -= gone.mapped().bytes;
    }
}

std::vector<std::shared_ptr<Binaries::Lane>> Binaries::lanes() {
    const std::scoped_lock lock(lanes_mutex_);
    const auto all = lanes_ | std::views::values;
    return {all.begin(), all.end()};
}

void Binaries::wait_for_tables(Duration patience) {
    const Duration deadline = monotonic_time() + patience;
    for (const auto& lane : lanes())
        for (Worker* compiler : {&lane->compiler, &lane->slow_compiler})
            if (compiler->busy_for() < kHungAfter)
                compiler->wait_until_idle(deadline - monotonic_time());
}

void Binaries::wait(Duration patience) {
    const Duration deadline = monotonic_time() + patience;
    for (const auto& lane : lanes()) lane->is_idle_by(deadline);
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
    const auto entry = cache_->entries.find(identity);
    if (entry == cache_->entries.end()) return false;
    entry->second.wanted_at = monotonic_time();
    return true;
}

}  // namespace iolens
