#pragma once

#include "tests/support/shell.h"

namespace iolens::test {

/// The real iolensd, on a socket of its own, and the real CLI to ask it.
class Daemon {
  public:
    /// Returns once it answers. `wrapper` is a command that runs it, such as ip netns exec.
    explicit Daemon(const std::string& flags, const std::string& wrapper = "");

    /// Shows its log if the test has thrown, since it may have died.
    ~Daemon();

    /// Ends it with a signal, and starts it again on the same history.
    void restart(int signal);

    std::string address() const { return "unix:" + directory_ / "socket"; }
    Job& job() { return *job_; }

    /// The names of the BPF programs that it has attached, by id.
    std::map<int, std::string> attached_programs();

    /// The command line of `iolens ARGUMENTS` against this daemon.
    std::string cli(const std::string& arguments) const;
    Json json(const std::string& arguments) const;
    Json report(const std::string& arguments) const { return json("report " + arguments); }

  private:
    void start();

    TempDir directory_;
    std::string command_;
    std::unique_ptr<Job> job_;
};

/// The sum of a field over the rows of a report that have these values.
double sum(const Json& report, const std::string& field, const Json& matching = Json::object());

/// The one row that has these values; throws if there is not exactly one.
Json row(const Json& report, const Json& matching = Json::object());

/// The share of a report's total that passes through a function. It must be sorted by symbol.
double share_under(const Json& report, const std::string& symbol);

}  // namespace iolens::test
