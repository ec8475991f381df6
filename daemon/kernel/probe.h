#pragma once

#include <array>

#include "bpf/abi.h"
#include "daemon/kernel/bpf_object.h"
#include "daemon/kernel/origin_log.h"

namespace iolens {

/// A program of a probe, and what it costs when the kernel skips it.
struct Hook {
    std::string program;
    uint16_t table = 0;
    bool meters = false;     // a miss is an event missing from the table's totals
    bool on_demand = false;  // the source attaches it itself
    uint16_t tables = 1;     // that it serves, from `table` on
};

/// What a source's tables must have room for.
struct Demand {
    uint32_t stacks = 0;  // a second
    uint32_t rows_per_stack = 1;
    uint32_t series = 0;     // that each CPU may meter
    bool queued_io = false;  // a thread can have many operations in flight
};

struct SlowOperation : abi::slow_operation {
    uint64_t duration;
};

/// All that a probe gathered in one generation.
struct Harvest {
    struct Misses {
        uint64_t all = 0;
        uint64_t unmetered = 0;
    };

    std::vector<abi::meter> meters;
    std::vector<abi::sample_row> samples;
    std::vector<Origin> origins;
    std::vector<SlowOperation> slowest;
    abi::losses losses{};
    std::array<Misses, abi::MAX_TABLES> misses;
};

/// A loaded BPF object that is built on source.h, and the daemon's side of its tables.
class Probe {
  public:
    /// Sizes the tables, loads the hooks and attaches them in order.
    static StatusOr<Probe> start(BpfObject object, const Demand& demand, std::vector<Hook> hooks);

    BpfObject& object() { return object_; }
    volatile abi::control& control() { return *control_; }

    // Of the hooks that are not on demand.
    bool attached() const { return attached_; }
    void detach();
    /// Forgets the operations in flight: their ends may have been missed.
    Status attach();

    /// Runs the hook visit_thread on every thread, unless the hooks are detached.
    Status visit_threads();

    /// Of all the hooks, while programs were being timed.
    Duration run_time() const;

    /// From the next flip, as many CPUs share each meter as it takes for so many series to fit.
    void expect_series(uint32_t series) { series_ = series; }

    /// Sends the programs to the other generation.
    void flip();

    /// Empties the generation that they left. A GracePeriod must have passed since flip().
    Harvest harvest();

    /// The operations in flight. They are changing, so one may be torn.
    std::vector<abi::ticket> tickets() const;

  private:
    explicit Probe(BpfObject object) : object_(std::move(object)) {}
    Status share_tables();
    void share_meters();
    void count_losses(Harvest& harvest);

    BpfObject object_;
    std::vector<Hook> hooks_;
    std::vector<std::pair<std::string, Link>> links_;
    bool attached_ = false;
    uint32_t series_ = 0;
    volatile abi::control* control_ = nullptr;
    std::span<abi::ticket_slot> tickets_;
    // Both generations of each.
    std::span<abi::meter> meters_;
    std::span<abi::sample_row> samples_;
    std::span<uint64_t> claimed_samples_;  // a bit for each
    std::span<abi::slowest> slowest_;
    std::span<uint64_t> origin_ids_;
    std::span<std::byte> origin_logs_;
    // As of the last harvest.
    abi::losses losses_{};
    std::map<std::string, uint64_t> misses_;
};

}  // namespace iolens
