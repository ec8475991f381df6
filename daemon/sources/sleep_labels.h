#pragma once

#include "bpf/sched_abi.h"
#include "daemon/engine/source.h"
#include "daemon/naming/disk_names.h"
#include "daemon/naming/lock_names.h"

namespace iolens {

/// What a sleep in each system call is, for the BPF programs.
void classify_syscalls(abi::ledger_settings& settings);

/// The labels of the thread ledger's rows.
class SleepLabels {
  public:
    /// Once per drain.
    void advance();

    void describe(const abi::series& series, RowLabels& labels) const;
    void describe_sample(const Sampled& sample, RowLabels& labels);

  private:
    std::string_view reason(const Sampled& sample, const abi::sleep_note& note);
    void describe_waker(const abi::sleep_note& note, RowLabels& labels);

    InstanceNames futexes_;
    DiskNames disks_;
    // Finding one takes a hundred comparisons for each frame, and most sleeps are those of the last
    // drain.
    absl::flat_hash_map<std::tuple<uint64_t, uint32_t, bool>, std::string_view> reasons_;
    Time boot_;
};

}  // namespace iolens
