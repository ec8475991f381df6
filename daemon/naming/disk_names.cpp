#include "daemon/naming/disk_names.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

namespace fs = std::filesystem;

constexpr Duration kDisksRemembered = absl::Minutes(1);
constexpr Duration kFreshFor = absl::Seconds(1);  // a dm device can be renamed or reloaded

/// How many layers lie below a disk or partition.
uint32_t level_of(const fs::path& directory, uint32_t depth = 0) {
    constexpr uint32_t kDeepest = 8;
    std::error_code ignored;
    const fs::path slaves =
        directory / (fs::exists(directory / "partition", ignored) ? "../slaves" : "slaves");
    uint32_t level = 0;
    for (const std::string& slave : list_directory(slaves))
        level = std::max(level, 1 + (depth < kDeepest ? level_of(slaves / slave, depth + 1) : 0));
    return level;
}

}  // namespace

std::string multipath_head(const std::string& name) {
    const size_t controller = name.find('c');
    const size_t space = name.rfind('n');
    if (!name.starts_with("nvme") || controller > space) return name;
    return name.substr(0, controller) + name.substr(space);
}

void DiskNames::advance() {
    now_ = monotonic_time();
    absl::erase_if(disks_,
                   [&](const auto& disk) { return now_ - disk.second.seen_at > kDisksRemembered; });
}

void DiskNames::learn(uint64_t diskseq, const std::string& kernel_name) {
    Disk& disk = disks_[diskseq];
    disk.kernel_name = kernel_name;
    disk.seen_at = now_;
}

void DiskNames::read(Disk& disk) const {
    const bool first = disk.name.empty();
    const fs::path directory = sys_block_ / disk.kernel_name;
    const std::string mapped = read_attribute(directory / "dm/name");
    if (first || !mapped.empty())
        disk.name = mapped.empty() ? multipath_head(disk.kernel_name) : mapped;
    if (std::error_code ignored; fs::exists(directory, ignored)) {
        disk.level = level_of(directory);
        // No other stacked device has requests.
        disk.multipath = disk.level > 0 && fs::exists(directory / "mq", ignored);
    } else if (first) {  // gone already
        disk.level = disk.kernel_name.starts_with("dm-") || disk.kernel_name.starts_with("md");
    }
    disk.read_at = now_;
}

const std::string& DiskNames::name(uint64_t diskseq) {
    Disk& disk = disks_[diskseq];
    if (now_ - disk.read_at > kFreshFor) read(disk);
    return disk.name;
}

void DiskNames::describe(uint64_t diskseq, uint32_t partition, RowLabels& labels) {
    const auto known = disks_.find(diskseq);
    if (known == disks_.end() || known->second.kernel_name.empty()) {
        labels.emplace_back("device"_label, fmt::format("diskseq:{}", diskseq));
        return;
    }
    const Disk& disk = known->second;
    labels.emplace_back("device"_label, name(diskseq));
    labels.emplace_back("kname"_label, disk.kernel_name);
    if (disk.level) labels.emplace_back("level"_label, std::to_string(disk.level));
    if (disk.multipath) labels.emplace_back("multipath"_label, "dm");
    if (partition)
        labels.emplace_back(
            "partition"_label,
            fmt::format("{}{}{}", disk.name, absl::ascii_isdigit(disk.name.back()) ? "p" : "",
                        partition));
}

}  // namespace iolens
