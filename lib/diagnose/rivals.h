#pragma once

#include "lib/diagnose/ledger.h"

namespace iolens {

/// The programs that take the CPUs which a role needs.
class Rivals {
  public:
    static constexpr const char* kCommand = "iolens report -e cpu --sort comm -g none";

    /// `allies` are the roles that are no rivals.
    Rivals(const Ledger& ledger, const std::string& role, const Names& allies);

    bool are_busy() const { return theirs_ >= 0.9 * own_ && ledger_.rate(theirs_) >= 0.3e9; }
    bool have_most() const { return theirs_ >= running_.time() / 2; }

    /// `victim` is what to call the role.
    std::string describe_use(std::string_view victim) const;
    /// Names the large ones, and returns the link of the culprit, if there is one.
    std::optional<ChainLink> blame(Finding& finding) const;

  private:
    const Ledger& ledger_;
    Spells running_;
    double own_;
    double theirs_ = 0;
    std::vector<std::pair<std::string, Spells>> roles_;
};

}  // namespace iolens
