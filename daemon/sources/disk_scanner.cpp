#include "daemon/sources/disk_scanner.h"

#include <fcntl.h>

#include <algorithm>

#include "daemon/kernel/kernel_features.h"
#include "lib/base/file.h"

namespace iolens {

StatusOr<DiskScanner> DiskScanner::create(BpfObject& object) {
    ASSIGN_OR_RETURN(const std::span<std::byte> memory, object.share(".data.scan"));
    DiskScanner scanner;
    scanner.memory_ = reinterpret_cast<abi::block_scan*>(memory.data());
    scanner.memory_->jiffy_ns = absl::ToInt64Nanoseconds(jiffy());
    return scanner;
}

DiskScan DiskScanner::scan_disks(BpfObject& object, Duration started_before) {
    DiskScan result;
    memory_->limiting = false;
    memory_->started_before = std::max<int64_t>(absl::ToInt64Nanoseconds(started_before), 0);
    for (const std::string& name : list_directory("/sys/block")) {
        const UniqueFd directory(
            open(("/sys/block/" + name).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!directory) continue;
        memory_->directory = directory.get();
        run(object, "scan_disk", result);
        result.disks.push_back({name,
                                memory_->diskseq,
                                memory_->request_based != 0,
                                memory_->is_nvme_head != 0,
                                {memory_->parked[0], memory_->parked[1]}});
        if (memory_->is_nvme_head && !std::exchange(knows_nvme_, true)) learn_nvme_layout();
    }
    result.limiting = memory_->limiting;
    return result;
}

DiskScan DiskScanner::scan(BpfObject& object, Duration started_before, bool bios) {
    DiskScan result = scan_disks(object, started_before);
    if (bios) run(object, "scan_bios", result);
    date_unstamped(started_before, result);
    return result;
}

void DiskScanner::learn_nvme_layout() {
    const StatusOr<KernelFeatures> kernel = KernelFeatures::load(false);
    if (!kernel.ok()) return;
    const char* module = KernelFeatures::has_module("nvme_core") ? "nvme_core" : "";
    if (const std::optional<Layout> head = kernel->layout("nvme_ns_head", module))
        for (const uint32_t offset : head->offsets("requeue_list.head"))
            memory_->requeue_list = offset;
}

/// What has no start time is as old as the first scan that saw it.
void DiskScanner::date_unstamped(Duration started_before, DiskScan& result) {
    const std::map<uint64_t, Duration> known = std::exchange(first_seen_, {});
    for (abi::ticket& ticket : result.stuck) {
        if (ticket.started) continue;
        const auto seen = known.find(ticket.mark);
        const Duration since = seen == known.end() ? monotonic_time() : seen->second;
        first_seen_[ticket.mark] = since;
        if (since < started_before) ticket.started = absl::ToInt64Nanoseconds(since);
    }
    std::erase_if(result.stuck, [](const abi::ticket& ticket) { return !ticket.started; });
}

/// A request that is just being set up can show its last user's start time, so look twice.
void DiskScanner::run(BpfObject& object, const std::string& program, DiskScan& result) {
    const auto look = [&] {
        memory_->found = 0;
        result.failure.Update(object.run(program));
        return std::vector(memory_->stuck,
                           memory_->stuck + std::min<uint32_t>(memory_->found, abi::MAX_STUCK));
    };
    const std::vector<abi::ticket> first = look();
    if (first.empty()) return;
    const std::vector<abi::ticket> second = look();
    result.unlisted += memory_->found - second.size();
    for (const abi::ticket& ticket : second)
        if (std::ranges::count(first, ticket.mark, &abi::ticket::mark))
            result.stuck.push_back(ticket);
}

}  // namespace iolens
