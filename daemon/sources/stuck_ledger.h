#pragma once

#include "daemon/kernel/probe.h"
#include "daemon/sources/disk_scanner.h"
#include "lib/profile/profile.h"

namespace iolens {

/// Follows stuck requests from scan to scan. Each has a row of its own, and its rows add up over
/// drains to one request with its whole age.
class StuckLedger {
  public:
    void add_rows(const DiskScan& scan, Duration now, Harvest& harvest);

    /// `kind` is from the series of one of the last rows.
    void describe(uint32_t kind, RowLabels& labels) const;

  private:
    struct Request {
        uint64_t number;
        Time since;
        Duration started;  // as first seen: one that is counted in jiffies wavers
        Duration seen_at;
    };

    std::map<uint64_t, Request> known_;  // by mark
    std::vector<Request> by_kind_;
    uint64_t numbered_ = 0;
    uint64_t unlisted_ = 0;
};

}  // namespace iolens
