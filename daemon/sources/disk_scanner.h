#pragma once

#include "bpf/abi.h"
#include "daemon/kernel/bpf_object.h"
#include "lib/base/time.h"

namespace iolens {

struct ScannedDisk {
    std::string name;
    uint64_t diskseq = 0;
    bool request_based = false;
    bool is_nvme_head = false;
    std::array<uint32_t, 2> parked{};  // reads and writes that a cgroup limit holds back
};

struct DiskScan {
    std::vector<ScannedDisk> disks;
    std::vector<abi::ticket> stuck;
    uint64_t unlisted = 0;  // stuck too, but past the limit
    bool limiting = false;  // see abi::block_scan
    Status failure;
};

/// Runs the programs of bpf/block/scan.h.
class DiskScanner {
  public:
    static StatusOr<DiskScanner> create(BpfObject& object);

    DiskScan scan(BpfObject& object, Duration started_before, bool bios);
    /// Without looking for what is stuck.
    std::vector<ScannedDisk> disks(BpfObject& object) { return scan_disks(object, {}).disks; }

  private:
    DiskScan scan_disks(BpfObject& object, Duration started_before);
    void run(BpfObject& object, const std::string& program, DiskScan& result);

    void learn_nvme_layout();
    void date_unstamped(Duration started_before, DiskScan& result);

    abi::block_scan* memory_ = nullptr;
    bool knows_nvme_ = false;
    std::map<uint64_t, Duration> first_seen_;  // by mark
};

}  // namespace iolens
