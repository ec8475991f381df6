// Profiles with a few rows of any table, for the code that judges them.
#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens::test {

class MadeUp {
  public:
    explicit MadeUp(Time start = absl::FromUnixSeconds(1'800'000'000));

    /// `stack` is as for add_sample(). Rows of `block` are added to its totals too.
    MadeUp& add(const std::string& table, const std::string& stack, Labels labels,
                double per_second, double each, double bytes = 0);
    /// Made if need be.
    Table& table(const std::string& name);
    MadeUp& runs(const std::string& comm, double cpus);
    /// In a virtual machine. `caller` is the function that takes the lock.
    MadeUp& spins(const std::string& comm, const std::string& lock, const std::string& caller,
                  double per_second, double each_ns);

    Diagnosis explain(const std::vector<Condition>& where = {}) const;
    std::vector<std::string> causes(const std::vector<Condition>& where = {}) const;

    Profile profile;  // of ten seconds
};

}  // namespace iolens::test
