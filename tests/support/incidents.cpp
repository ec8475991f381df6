#include "tests/support/incidents.h"

#include "tests/support/watching.h"

namespace iolens::test {
namespace {

/// Of "fio (1234) and 2 more".
std::string command_of(const std::string& who) {
    return who.substr(0, who.find(" ("));
}

}  // namespace

Verdict verdict_of(const Json& answer) {
    const double length = absl::ToDoubleSeconds(time_of(answer["end"]) - time_of(answer["start"]));
    const auto seconds = [&](const Json& rate) { return rate.get<double>() / 1e9 * length; };
    Verdict verdict;
    // What else runs on this machine, or beside it, takes the CPUs as it likes.
    for (const Json& finding : answer["findings"])
        if (finding["cause"] != "cpu-saturated" && finding["cause"] != "cpu-stolen")
            verdict.findings.push_back({finding["cause"], command_of(finding["victims"]),
                                        command_of(finding["culprit"]), seconds(finding["cost"]),
                                        finding["summary"]});
    for (const auto& kind : answer["now"]["time"].items())
        verdict.time[kind.key()] = seconds(kind.value());
    return verdict;
}

std::vector<std::string> Verdict::causes() const {
    std::vector<std::string> names(findings.size());
    std::ranges::transform(findings, names.begin(), &Finding::cause);
    return names;
}

std::string Verdict::main_wait() const {
    std::map<std::string, double> waits = time;
    for (const char* kind : {"CPU", "run queue"}) waits.erase(kind);
    if (in_guest()) waits.erase("other waits");  // for the program's own files, which come over 9p
    return std::ranges::max_element(waits, {}, [](const auto& wait) { return wait.second; })->first;
}

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
    for (const Verdict::Finding& one : verdict.findings)
        out << fmt::format("{} of '{}' by '{}' for {:.2f} s ({}); ", one.cause, one.victim,
                           one.culprit, one.seconds, one.summary);
    for (const auto& [kind, seconds] : verdict.time)
        if (seconds >= 0.01) out << fmt::format("{} {:.2f} s ", kind, seconds);
    return out;
}

Verdict explain_during(const Daemon& daemon, const std::string& script, const std::string& where) {
    // From the start of an interval that holds nothing of what came before.
    const Json asked = daemon.report("-e block --sort host --since 1s")["end"];
    Json since;
    await("an interval to end", [&] {
        return (since = daemon.json("status")["durable_until"]).is_string() && since > asked;
    });
    sh(script);
    const std::string explain = "explain --since " + since.get<std::string>();
    Verdict verdict = verdict_of(daemon.json(explain + where));
    std::cout << "  " << verdict << '\n';
    // This does not depend on the kernel, and is slow under emulation.
    if (!where.empty() && !verdict.findings.empty() && !in_guest())
        EXPECT_THAT(verdict_of(daemon.json(explain)).causes(),
                    testing::Contains(verdict.findings.front().cause));
    return verdict;
}

testing::Matcher<Verdict> is_calm() {
    return testing::Truly([](const Verdict& verdict) { return verdict.findings.empty(); });
}

testing::Matcher<Verdict> leads_with(const Incident& incident) {
    return testing::Truly([=](const Verdict& verdict) {
        return !verdict.findings.empty() && incident.is(verdict.findings.front());
    });
}

testing::Matcher<Verdict> has(const Incident& incident) {
    return testing::Truly([=](const Verdict& verdict) {
        return std::ranges::any_of(verdict.findings,
                                   [&](const auto& found) { return incident.is(found); });
    });
}

}  // namespace iolens::test
