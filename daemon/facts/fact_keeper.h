#pragma once

#include <future>

#include "daemon/facts/facts.h"
#include "lib/base/worker.h"

namespace iolens {

/// Reads the facts in the background, and turns one reading and the next into rows.
class FactKeeper {
  public:
    /// The cgroups of the busiest processes are read.
    void note_busy(const Table& wall, const Dictionary& dictionary);

    /// Starts a reading, unless the last one is still stuck.
    void ask();
    /// Takes the reading if it is done soon. One that is late goes into a later drain.
    void collect();

    // What collect() took.
    void add_counters(Table& table, Dictionary& dictionary, const std::string& host);
    void add_settings(Table& table, Dictionary& dictionary, const std::string& host);

  private:
    Worker reader_{1};
    std::future<Facts> reading_;
    bool just_asked_ = false;
    absl::flat_hash_map<std::string, uint64_t> busy_;  // by pid, and fading

    std::map<Fact, uint64_t> last_;
    Duration read_at_ = monotonic_time();
    Facts news_;  // with the counters' growth
    Duration in_force_;
};

}  // namespace iolens
