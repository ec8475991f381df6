#include "tests/support/incidents.h"

namespace iolens::test {

std::vector<std::string> causes_during(const Daemon& daemon, const std::string& script,
                                       const std::string& flags) {
    // From the start of an interval that holds nothing of what came before.
    const Json asked = daemon.report("-e block --sort host --since 1s")["end"];
    Json since;
    await("an interval to end", [&] {
        return (since = daemon.json("status")["durable_until"]).is_string() && since > asked;
    });
    sh(script);
    const Json answer = daemon.json("explain " + flags + " --since " + since.get<std::string>());
    std::vector<std::string> causes;
    for (const Json& finding : answer["findings"]) {
        fmt::print("  {}: {}\n", finding["cause"].get<std::string>(),
                   finding["summary"].get<std::string>());
        causes.push_back(finding["cause"]);
    }
    return causes;
}

}  // namespace iolens::test
