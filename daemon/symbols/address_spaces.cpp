#include "daemon/symbols/address_spaces.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

constexpr Duration kFreshFor = absl::Seconds(10);
constexpr Duration kKeptFor = absl::Minutes(2);
constexpr size_t kMostProcesses = 4096;
constexpr size_t kMostMappings = 4096;
// In a storm of new processes, most get no tables. The average, and a burst.
constexpr Duration kAnswerEvery = absl::Milliseconds(20);
constexpr Duration kAnswersSaved = absl::Seconds(2);
// A process whose requests change nothing waits ever longer for the next answer.
constexpr Duration kFirstPause = absl::Milliseconds(2);

/// Whether the process still runs that program: after exec its mappings are another's.
bool still_runs(ProcessKey process) {
    constexpr size_t kCodeEnd = 24;  // after the name
    const std::string stat = read_attribute(fmt::format("/proc/{}/stat", process.pid));
    const std::vector<std::string> fields =
        absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    return fields.size() > kCodeEnd && fields[kCodeEnd] == std::to_string(process.code_end);
}

/// If there are too many, those whose files have been needed go first.
abi::process_code for_kernel(const AddressSpace& space, Binaries& binaries) {
    std::vector<const Mapping*> chosen;
    chosen.reserve(space.mappings.size());
    for (const Mapping& mapping : space.mappings) chosen.push_back(&mapping);
    if (chosen.size() > abi::MAX_MAPPINGS) {
        std::ranges::partition(
            chosen, [&](const Mapping* mapping) { return binaries.contains(mapping->identity); });
        chosen.resize(abi::MAX_MAPPINGS);
        std::ranges::sort(chosen);
    }
    abi::process_code code{};
    for (const Mapping* mapping : chosen)
        code.mappings[code.count++] = {
            mapping->start,
            static_cast<uint32_t>(std::min<uint64_t>(mapping->end - mapping->start, UINT32_MAX)),
            static_cast<uint32_t>(mapping->offset),
            mapping->identity.empty() || mapping->is_jit ? 0
                                                         : Binaries::table_id(mapping->identity)};
    if (!chosen.empty()) code.address_bits = UINT64_MAX >> std::countl_zero(chosen.back()->end | 1);
    return code;
}

}  // namespace

class AddressSpaces::Cache {
  public:
    struct Entry {
        std::shared_ptr<const AddressSpace> space = std::make_shared<AddressSpace>();
        Duration read_at = -absl::InfiniteDuration();
        Duration used_at;
        Duration pause;
        uint64_t code_pages = 0;
        bool reading = false;
    };

    Cache(std::shared_ptr<Binaries> binaries, std::shared_ptr<const UnwindMaps> maps)
        : binaries_(std::move(binaries)), maps_(std::move(maps)) {}

    /// Whether an address is in a known mapping, whose file has been asked for.
    bool serves(const Entry& entry, uint64_t address) const {
        const Mapping* mapping = entry.space->find(address);
        return mapping && (mapping->identity.empty() || binaries_->contains(mapping->identity));
    }

    void forget_unused(Duration now) {
        const Duration kept_for = entries.size() > kMostProcesses ? absl::Seconds(1) : kKeptFor;
        std::erase_if(entries,
                      [&](const auto& entry) { return now - entry.second.used_at > kept_for; });
        for (auto next = in_kernel_.begin(); next != in_kernel_.end();)
            if (const auto [pid, process] = *next++; !entries.contains(process)) withdraw(pid);
    }

    void forget_binaries() {
        Names mapped;
        std::unique_lock lock(mutex);
        for (const auto& [process, entry] : entries)
            for (const Mapping& mapping : entry.space->mappings) mapped.insert(mapping.identity);
        lock.unlock();
        binaries_->keep_only(mapped, kKeptFor);
    }

    void read(ProcessKey process, const std::vector<uint64_t>& addresses) {
        AddressSpace space =
            AddressSpace::parse(read_attribute(fmt::format("/proc/{}/maps", process.pid)));
        space.mappings.resize(std::min(space.mappings.size(), kMostMappings));
        std::unique_lock lock(mutex);
        const std::shared_ptr<const AddressSpace> before = entries[process].space;
        lock.unlock();
        const bool alive = !space.mappings.empty() && still_runs(process);
        const bool requested = alive && identify_files(process.pid, *before, addresses, space);

        lock.lock();
        Entry& entry = entries[process];
        entry.reading = false;
        entry.read_at = monotonic_time();
        const bool changed = alive && space.mappings != before->mappings;
        entry.pause = changed || requested
                          ? Duration()
                          : std::clamp(4 * entry.pause, kFirstPause, absl::Seconds(1));
        if (changed) entry.space = std::make_shared<AddressSpace>(std::move(space));
        if (alive) publish(process, entry);
    }

    std::mutex mutex;
    std::map<ProcessKey, Entry> entries;

  private:
    /// Also asks for the files that the addresses are in, and for those that nearly every stack
    /// passes through. True if any was new.
    bool identify_files(uint32_t pid, const AddressSpace& before,
                        const std::vector<uint64_t>& addresses, AddressSpace& space) {
        std::set<const Mapping*> used = {&space.mappings.front()};
        for (const uint64_t address : addresses) used.insert(space.find(address));
        const auto files = std::make_shared<const ProcessFiles>(pid);
        bool requested = false;
        for (Mapping& mapping : space.mappings) {
            const Mapping* old = before.find(mapping.start);
            const bool wanted =
                used.contains(&mapping) ||
                is_runtime_library(mapping.path.substr(mapping.path.rfind('/') + 1));
            Binaries::File file{.path = mapping.path,
                                .place = UniqueFd(),
                                .owner = files,
                                .is_perf_map = mapping.path.starts_with("[anon") ||
                                               mapping.path.starts_with("/memfd:")};
            if (file.is_perf_map) file.place = files->locate_perf_map();
            if (mapping.path == "[vdso]") {
                mapping.identity = Binaries::kVdso;
            } else if (file.is_perf_map && file.place) {
                mapping.identity = ProcessFiles::identify(file.place);
                mapping.is_jit = true;
            } else if (old && old->start == mapping.start && old->inode == mapping.inode &&
                       !old->is_jit && (!wanted || binaries_->contains(old->identity))) {
                mapping.identity = old->identity;
            } else if (mapping.is_file()) {
                file.is_perf_map = false;
                mapping.identity = ProcessFiles::identify(
                    file.place = files->locate_mapping(mapping.start, mapping.end));
            }
            // A wait's JIT frames are in the middle of its stack.
            if (!(wanted || mapping.is_jit) || mapping.identity.empty() ||
                binaries_->contains(mapping.identity))
                continue;
            file.identity = mapping.identity;
            binaries_->request(std::move(file));
            requested = true;
        }
        return requested;
    }

    void publish(ProcessKey process, const Entry& entry) {
        if (!maps_) return;
        abi::process_code code = for_kernel(*entry.space, *binaries_);
        code.image = process.image;
        code.code_pages = entry.code_pages;
        // Processes with the same mappings, as after a fork, then share the kernel's cache of
        // rules.
        code.version = std::hash<std::string_view>()(
            {reinterpret_cast<const char*>(code.mappings), sizeof code.mappings});
        if (in_kernel_.size() == abi::MAX_PROCESSES && !in_kernel_.contains(process.pid))
            withdraw(std::ranges::min_element(in_kernel_, {}, [&](const auto& held) {
                         return entries[held.second].used_at;
                     })->first);
        if (maps_->put_process(process.pid, code)) in_kernel_[process.pid] = process;
    }

    void withdraw(uint32_t pid) {
        maps_->remove_process(pid);
        in_kernel_.erase(pid);
    }

    const std::shared_ptr<Binaries> binaries_;
    const std::shared_ptr<const UnwindMaps> maps_;
    std::map<uint32_t, ProcessKey> in_kernel_;
};

AddressSpaces::AddressSpaces(std::shared_ptr<Binaries> binaries,
                             const std::shared_ptr<const UnwindMaps>& maps)
    : cache_(std::make_shared<Cache>(std::move(binaries), maps)) {
    if (maps)
        listener_ = std::jthread([this, maps](const std::stop_token& stop) {
            maps->serve_requests(stop, std::bind_front(&AddressSpaces::answer, this));
        });
}

void AddressSpaces::answer(const abi::unwind_request& request) {
    const ProcessKey process = ProcessKey::of(request.process);
    const Duration now = monotonic_time();
    answering_from_ = std::max(answering_from_, now - kAnswersSaved);
    if (answering_from_ > now) return;

    const std::scoped_lock lock(cache_->mutex);
    Cache::Entry& entry = cache_->entries[process];
    entry.used_at = now;
    if (entry.reading || now - entry.read_at < entry.pause) return;
    entry.code_pages = request.code_pages;
    answering_from_ += kAnswerEvery;
    entry.reading = reader_of(process).post(
        [cache = cache_, process, address = request.address] { cache->read(process, {address}); });
}

void AddressSpaces::prepare(const std::map<ProcessKey, Stacks>& wanted, Duration patience) {
    const Duration now = monotonic_time();
    std::set<Worker*> awaited;
    std::unique_lock lock(cache_->mutex);
    cache_->forget_unused(now);
    if (now - swept_at_ > absl::Minutes(1) &&
        sweeper_.post([cache = cache_] { cache->forget_binaries(); }))
        swept_at_ = now;
    for (const auto& [process, stacks] : wanted) {
        Cache::Entry& entry = cache_->entries[process];
        entry.used_at = now;
        // The kernel goes no further than the first frame that it has no table for.
        std::vector<uint64_t> addresses;
        for (const auto* stack : stacks)
            addresses.insert(addresses.end(), {stack->front(), stack->back()});
        const bool served = std::ranges::all_of(
            addresses, [&](uint64_t address) { return cache_->serves(entry, address); });
        const bool fresh =
            now - entry.read_at < kFreshFor &&
            std::ranges::none_of(
                addresses,
                [&](uint64_t address) {
                    const Mapping* mapping = entry.space->find(address);
                    return mapping && !mapping->is_file() && mapping->identity.empty() &&
                           now - entry.read_at >
                               absl::Milliseconds(900);  // a JIT may have listed it since
                });
        if (entry.reading && now - entry.read_at > kKeptFor && entry.space->mappings.empty())
            awaited.insert(&reader_of(process));
        if (entry.reading || (served && fresh)) continue;
        entry.reading = reader_of(process).post(
            [cache = cache_, key = process, addresses = std::move(addresses)] {
                cache->read(key, addresses);
            });
        if (!served) awaited.insert(&reader_of(process));
    }
    lock.unlock();
    for (Worker* reader : awaited) reader->wait_until_idle(now + patience - monotonic_time());
}

std::shared_ptr<const AddressSpace> AddressSpaces::find(ProcessKey process) const {
    const std::scoped_lock lock(cache_->mutex);
    const auto entry = cache_->entries.find(process);
    return entry == cache_->entries.end() ? Cache::Entry{}.space : entry->second.space;
}

}  // namespace iolens
