// The limits and settings that were read, for advice to quote.
#pragma once

#include "lib/diagnose/ledger.h"

namespace iolens {

struct Limit {
    std::string cgroup;
    std::string name;  // of its file
    std::string value;

    /// "cpu.max of /db is 5000 100000"
    std::string text() const { return fmt::format("{} of {} is {}", name, cgroup, value); }
};

class KnownFacts {
  public:
    KnownFacts(const Profile& profile, const std::string& host);

    /// Of a device, a mount, a cgroup or a pid: the value that it had longest, or nothing.
    std::string setting(const std::string& fact, const std::string& of) const;
    /// Over the range. Without a cgroup, the host's.
    uint64_t growth(const std::string& fact, const std::string& cgroup = "") const;

    /// Of the process's groups and their ancestors, innermost first. `controller` is v1's name.
    std::vector<Limit> limits(const Program& process, const std::string& controller) const;

  private:
    using Key = std::pair<std::string, std::string>;

    std::map<Key, std::pair<uint64_t, std::string>> settings_;
    std::map<Key, uint64_t> counters_;
};

}  // namespace iolens
