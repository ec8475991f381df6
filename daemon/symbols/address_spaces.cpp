#include "daemon/symbols/address_spaces.h"

#include <fcntl.h>

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

constexpr Duration kFreshFor = absl::Seconds(10);
constexpr Duration kKeptFor = absl::Minutes(2);
constexpr size_t kMaxProcesses = 4096;

/// map_files reaches deleted files and other mount namespaces, and no path can be swapped under it.
UniqueFd open_mapped_file(uint32_t pid, const Mapping& mapping) {
    const std::string link =
        fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
    return UniqueFd(open(link.c_str(), O_PATH | O_CLOEXEC));
}

bool same_program(const AddressSpace& before, const AddressSpace& now) {
    if (before.mappings.empty()) return true;
    const Mapping& program = before.mappings.front();
    const Mapping* found = now.find(program.start);
    return !program.is_file() || (found && found->path == program.path);
}

}  // namespace

AddressSpace AddressSpace::parse(std::string_view proc_maps) {
    AddressSpace space;
    // 7f1c2a428000-7f1c2a57d000 r-xp 00026000 fe:00 1837    /usr/lib/libc.so.6
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(proc_maps.data(), proc_maps.size()), '\n')) {
        const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
        if (fields.size() < 5 || fields[1].size() < 3 || fields[1][2] != 'x') continue;
        const std::pair<absl::string_view, absl::string_view> range =
            absl::StrSplit(fields[0], '-');
        Mapping mapping;
        if (!absl::SimpleHexAtoi(range.first, &mapping.start) ||
            !absl::SimpleHexAtoi(range.second, &mapping.end) ||
            !absl::SimpleHexAtoi(fields[2], &mapping.offset))
            continue;
        if (fields.size() > 5)
            mapping.path = std::string(
                absl::StripSuffix(absl::StripLeadingAsciiWhitespace(fields[5]), " (deleted)"));
        if (mapping.path.empty()) mapping.path = "[anon]";
        space.mappings.push_back(std::move(mapping));
    }
    return space;
}

const Mapping* AddressSpace::find(uint64_t address) const {
    const auto mapping = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
    return mapping != mappings.end() && mapping->start <= address ? &*mapping : nullptr;
}

AddressSpaces::AddressSpaces(std::shared_ptr<Binaries> binaries) {
    cache_->binaries = std::move(binaries);
}

void AddressSpaces::prepare(const std::map<ProcessKey, Stacks>& wanted, Duration patience) {
    const Duration now = monotonic_time();
    bool posted = false;
    {
        const std::scoped_lock lock(cache_->mutex);
        const Duration kept_for =
            cache_->entries.size() > kMaxProcesses ? absl::Seconds(1) : kKeptFor;
        std::erase_if(cache_->entries,
                      [&](const auto& entry) { return now - entry.second.used_at > kept_for; });
        for (const auto& [process, stacks] : wanted) {
            Entry& entry = cache_->entries[process];
            entry.used_at = now;
            if (entry.reading || (now - entry.read_at < kFreshFor && cache_->serves(entry, stacks)))
                continue;
            std::vector<uint64_t> addresses;
            for (const auto* stack : stacks)
                addresses.insert(addresses.end(), stack->begin(), stack->end());
            entry.reading =
                reader_.post([cache = cache_, key = process, addresses = std::move(addresses)] {
                    cache->read(key, addresses);
                });
            posted |= entry.reading;
        }
    }
    if (posted) reader_.wait_until_idle(patience);
}

std::shared_ptr<const AddressSpace> AddressSpaces::find(ProcessKey process) const {
    const std::scoped_lock lock(cache_->mutex);
    const auto entry = cache_->entries.find(process);
    return entry == cache_->entries.end() ? Entry{}.space : entry->second.space;
}

bool AddressSpaces::Cache::serves(const Entry& entry, const Stacks& stacks) const {
    for (const auto* stack : stacks) {
        // Only the leaf is sure to be code: past it, frame pointers may lead anywhere.
        if (!entry.space->find(stack->front())) return false;
        for (const uint64_t address : *stack) {
            const Mapping* mapping = entry.space->find(address);
            if (!mapping) break;
            if (mapping->is_file() && !mapping->opened) return false;
        }
    }
    return true;
}

void AddressSpaces::Cache::read(ProcessKey process, const std::vector<uint64_t>& addresses) {
    AddressSpace space =
        AddressSpace::parse(read_attribute(fmt::format("/proc/{}/maps", process.pid)));
    std::unique_lock lock(mutex);
    const std::shared_ptr<const AddressSpace> before = entries[process].space;
    lock.unlock();

    std::set<const Mapping*> used;
    for (const uint64_t address : addresses) used.insert(space.find(address));
    for (Mapping& mapping : space.mappings) {
        const Mapping* old = before->find(mapping.start);
        const bool same = old && old->start == mapping.start && old->path == mapping.path;
        if (same && binaries->contains(old->identity)) {
            mapping = *old;
        } else if (mapping.is_file() && used.contains(&mapping)) {
            mapping.opened = true;
            mapping.identity = binaries->request(open_mapped_file(process.pid, mapping));
        }
    }

    lock.lock();
    Entry& entry = entries[process];
    entry.reading = false;
    entry.read_at = monotonic_time();
    // A process that has exited has no mappings, and after exec they are another program's.
    if (!space.mappings.empty() && same_program(*before, space))
        entry.space = std::make_shared<AddressSpace>(std::move(space));
}

}  // namespace iolens
