#pragma once

#include "lib/base/time.h"
#include "tests/support/daemon.h"

namespace iolens::test {

/// `iolens watch ... --format json`, in the background.
class Watcher : public Job {
  public:
    /// Returns once it has printed an update.
    explicit Watcher(const std::string& command);

    std::vector<Json> updates() const;

    /// Returns once an update reaches past the time of the call.
    void catch_up() const;

    /// The sum of the updates' counts.
    int count() const;

    /// How often an update does not start where the last one ended. A repeat throws.
    int gaps() const;
};

/// As in JSON, where it sorts as text.
std::string timestamp();
Time time_of(const Json& timestamp);

/// Returns once that many more intervals have closed.
void await_intervals(const Daemon& daemon, int count);

}  // namespace iolens::test
