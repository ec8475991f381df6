// Planting waits, and finding them in `wall`.
#pragma once

#include "tests/support/stages.h"

namespace iolens::test {

/// A FUSE file system of one file, which is fast until it is slowed down.
class SlowFuse {
  public:
    SlowFuse();
    ~SlowFuse();

    std::string file() const { return directory_ / "file"; }
    void slow_down() { server_->process().signal(SIGUSR1); }
    pid_t server() { return server_->process().pid(); }

  private:
    TempDir directory_;
    std::unique_ptr<Job> server_;
};

struct SlowDisk {
    SlowFuse store;
    LoopDisk disk{"512M", store.file()};
};

/// What the workload `planted` and the daemon say of its victim. Times are nanoseconds.
class Planted {
  public:
    /// `before` starts the script, as Cgroup::enter() does.
    Planted(const Daemon& daemon, const std::string& arguments, const std::string& before = "");

    double truth(const std::string& field) const { return truth_.at(field); }
    double slept() const { return truth("lived") - truth("running") - truth("runnable"); }
    /// That the hypervisor took from all CPUs meanwhile.
    double stolen() const { return stolen_; }
    double time(const Json& matching = Json::object()) const {
        return sum(report_, "self", matching);
    }
    std::string where() const { return " --where tid=" + truth_.at("tid").get<std::string>(); }

    void expect_whole_life() const;
    /// That, and all its sleep is in that state and wait.
    void expect_wait(const std::string& state, const std::string& wait) const;
    /// Of nearly all the time of that wait.
    void expect_waker(const std::string& wait, const std::string& waker) const;

  private:
    std::string arguments_;
    Json truth_;
    Json report_;
    double stolen_;
};

}  // namespace iolens::test
