#include "daemon/collect/disk_scanner.h"

#include <fcntl.h>

#include <algorithm>

#include "lib/base/file.h"

namespace iolens {

StatusOr<DiskScanner> DiskScanner::create(BpfObject& object) {
    ASSIGN_OR_RETURN(const std::span<std::byte> memory, object.share(".data.scan"));
    DiskScanner scanner;
    scanner.memory_ = reinterpret_cast<abi::block_scan*>(memory.data());
    return scanner;
}

DiskScan DiskScanner::scan(BpfObject& object, Duration started_before, bool bios) {
    DiskScan result;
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
                                {memory_->parked[0], memory_->parked[1]}});
    }
    if (bios) run(object, "scan_bios", result);
    return result;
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
        if (std::ranges::count(first, ticket.started, &abi::ticket::started))
            result.stuck.push_back(ticket);
}

}  // namespace iolens
