// What fills each device's queue, and on whose behalf.
#pragma once

#include "lib/diagnose/ledger.h"

namespace iolens {

inline std::string plural_of_op(const std::string& op) {
    return op + (op == "flush" ? "es" : "s");
}

/// Some requests, as rates.
struct Traffic {
    double depth = 0;
    double requests = 0;
    double bytes = 0;
    std::map<std::string, double> by_op, by_file;  // of the depth

    void add(const Traffic& other);
    /// The means, the first in nanoseconds.
    double latency() const { return 1e9 * depth / std::max(requests, 1e-9); }
    double request_bytes() const { return bytes / std::max(requests, 1e-9); }
    std::string main_op() const;
    /// The file, or the directory, that has most of it. Empty if none does.
    std::string main_place() const;
};

struct Tenant {
    Program process;  // without a pid, for what the kernel does for nobody that is known
    size_t processes = 1;
    Traffic traffic;
};

/// A queue as those who wait for it see it.
struct Queue {
    std::string device;
    Spells waits;
    Traffic own;  // with the file systems' own I/O
    Traffic foreign;
    std::vector<Tenant> others;  // the large ones, largest first

    Traffic all() const;
    /// "92% writes, 8% reads"
    std::string describe_ops() const;
};

class Queues {
  public:
    Queues(const Ledger& ledger, const std::string& host);

    /// The one at the bottom of the stack that the waits are for, or nothing.
    std::string device_of(const Spells& waits) const;
    /// The same, for the one wait that names no file. The mount is known for a journal's thread.
    std::string place_of(const Spell& wait) const;
    Queue queue(const std::string& device, const Spells& waits) const;
    /// On all devices.
    Traffic traffic_of(std::string_view role) const;
    Traffic traffic_on(std::string_view device) const;
    /// A loop or a stacked device, whose requests the kernel's own threads may serve.
    bool is_software(std::string_view device) const;
    /// Their pids.
    Names senders_to(std::string_view device) const;

  private:
    struct Flow {
        std::string device, level, mount, file, op;
        Program process;
        bool for_all;  // the journal and metadata
        Traffic traffic;
    };

    const Flow* busiest(const std::function<bool(const Flow&)>& test) const;

    std::vector<Flow> flows_;
    mutable absl::flat_hash_map<std::string, std::string> places_;
};

}  // namespace iolens
