// Planting delays, and finding where they landed.
#pragma once

#include "tests/support/daemon.h"
#include "tests/support/disks.h"

namespace iolens::test {

/// A new cgroup. Where the I/O controller is in a v1 hierarchy, it has a twin there.
class Cgroup {
  public:
    Cgroup();
    Cgroup(const Cgroup&) = delete;
    ~Cgroup();

    const std::string& name() const { return name_; }
    void limit_reads(const Disk& disk, int iops) const;
    /// Runs one of the scripts among the controller's files, and gives it a twin there if need be.
    void limit(const std::string& controller, const std::string& version1,
               const std::string& version2);

    /// The start of a script that runs in it.
    std::string enter() const;
    /// " --where cgroup=NAME"
    std::string where() const { return " --where cgroup=" + name_; }

  private:
    bool version1_;
    std::string name_;
    std::vector<std::string> directories_;  // the last has the I/O controller
};

/// The disk's totals have that many, but for the completions that the kernel says it skipped.
void expect_reads(const Daemon& daemon, const Disk& disk, double reads);

/// Nanoseconds.
double stage_time(const Daemon& daemon, const Disk& disk, const std::string& stage);

/// Hangs one write for ten seconds, between two commands.
void expect_hang_is_listed(const Daemon& daemon, const Disk& disk, const std::string& hang,
                           const std::string& release);

}  // namespace iolens::test
