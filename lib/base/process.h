#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/status.h"
#include "lib/base/unique_fd.h"

namespace iolens {

/// A child process. It does not outlive its owner: it gets SIGTERM, and five seconds later SIGKILL.
class Process {
  public:
    struct Options {
        int out = STDOUT_FILENO;
        int err = STDERR_FILENO;
        bool own_group = false;       // out of reach of the terminal's Ctrl-C
        bool adopts_orphans = false;  // so that all its descendants stay below it
    };

    /// Forks, and holds the child before exec, so that its ID is known before it does anything.
    static StatusOr<Process> prepare(const std::vector<std::string>& command, Options options);
    Status release();

    /// prepare() and release().
    static StatusOr<Process> start(const std::vector<std::string>& command, Options options);

    Process(Process&&) = default;
    ~Process();

    pid_t pid() const { return pid_; }
    void signal(int number) const;
    bool running();

    /// Returns the exit code, or 128 plus the signal that ended it.
    int wait();

  private:
    Process() = default;
    void reap(int flags);

    std::string program_;
    pid_t pid_ = 0;
    UniqueFd channel_;  // one byte starts the child; errno comes back if exec fails
    std::optional<int> exit_code_;
};

}  // namespace iolens
