#pragma once

#include "tests/support/stages.h"

namespace iolens::test {

/// A new server, in a cgroup of its own, with its files in DIRECTORY/data.
class Postgres {
  public:
    explicit Postgres(std::string directory, const std::string& options = "");
    ~Postgres();

    /// The one value of the answer.
    std::string ask(const std::string& sql) const;
    /// A command line.
    std::string pgbench(const std::string& options) const;

    Cgroup cgroup;

  private:
    std::string psql(const std::string& sql) const;

    std::string directory_;
    std::unique_ptr<Job> server_;
};

}  // namespace iolens::test
