#pragma once

#include <gmock/gmock.h>

#include "tests/support/stages.h"

namespace iolens::test {

/// What `iolens explain` said of a time. Costs are in seconds of threads' time.
struct Verdict {
    struct Finding {
        std::string cause;
        std::string victim;   // a command's name
        std::string culprit;  // one too, or empty
        double seconds;
        std::string summary;
    };

    std::vector<Finding> findings;  // worst first
    std::map<std::string, double> time;

    std::vector<std::string> causes() const;
    /// The kind of wait that took longest.
    std::string main_wait() const;
};

std::ostream& operator<<(std::ostream& out, const Verdict& verdict);

/// Of what `explain --format json` printed.
Verdict verdict_of(const Json& answer);

/// Of the time that a script runs. With `where`, whatever that finds worst must also be found
/// without.
Verdict explain_during(const Daemon& daemon, const std::string& script,
                       const std::string& where = "");

inline Verdict explain_during(const Daemon& daemon, const Cgroup& cgroup,
                              const std::string& script) {
    return explain_during(daemon, cgroup.enter() + script, cgroup.where());
}

struct Incident {
    std::string cause;
    std::string victim;
    std::string culprit;
    double least_seconds;
    double most_seconds;

    bool is(const Verdict::Finding& found) const {
        return found.cause == cause && found.victim == victim && found.culprit == culprit &&
               found.seconds >= least_seconds && found.seconds <= most_seconds;
    }
};

/// The most that threads can lose in that time, with room for the error of an estimate from
/// samples.
constexpr double all_the_time(int threads, int seconds) {
    return 1.4 * threads * seconds;
}

testing::Matcher<Verdict> is_calm();
testing::Matcher<Verdict> leads_with(const Incident& incident);
testing::Matcher<Verdict> has(const Incident& incident);

}  // namespace iolens::test
