#include "cli/commands/comparison.h"
#include "cli/render/explain_text.h"
#include "cli/render/json.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

/// The flags that ask for the same profile again.
std::string same_profile(const Arguments& arguments, const Coverage& coverage) {
    if (!arguments.input.empty()) return " -i " + shell_word(arguments.input);
    std::string flags = arguments.insecure ? " --insecure" : "";
    for (const std::string& host : arguments.hosts) flags += " --host " + shell_word(host);
    for (const auto& [flag, value] : {std::pair("tls-ca", arguments.tls.ca),
                                      {"tls-cert", arguments.tls.cert},
                                      {"tls-key", arguments.tls.key},
                                      {"fleet", arguments.fleet.url},
                                      {"fleet-credentials", arguments.fleet.credentials},
                                      {"fleet-ca", arguments.fleet.ca}})
        if (!value.empty() && std::string_view(flag).starts_with("fleet") == arguments.asks_fleet())
            flags += fmt::format(" --{} {}", flag, shell_word(value));
    const Span span = coverage.extent().inside();
    return flags + fmt::format(" --since {} --until {}", format_rfc3339(span.start),
                               format_rfc3339(span.end));
}

std::vector<Profile> period_before(const Arguments& arguments, const std::vector<Profile>& now) {
    Coverage coverage;
    for (const Profile& profile : now) coverage.merge(profile.coverage);
    if (!arguments.input.empty() || coverage.spans.empty()) return {};
    Arguments earlier = arguments;
    ask_for_the_time_before(coverage.extent(), earlier);
    return load_each_host(earlier).value_or(EachHost{}).profiles;
}

}  // namespace

Status run_explain(const Arguments& arguments) {
    ASSIGN_OR_RETURN(const EachHost now, load_each_host(arguments));
    ASSIGN_OR_RETURN(
        Diagnosis diagnosis,
        diagnose(now.profiles, period_before(arguments, now.profiles), arguments.report.where));
    diagnosis.coverage.unanswered = now.unanswered;
    for (Finding& finding : diagnosis.findings) {
        if (arguments.asks_fleet() || arguments.hosts.size() > 1)
            finding.command += " --where " + shell_word("host=" + finding.host);
        finding.command += same_profile(arguments, diagnosis.coverage);
    }
    return show(
        arguments, [&](Output& out) { out += explain_text(diagnosis, !arguments.input.empty()); },
        [&] { return explain_json(diagnosis); }, "findings");
}

}  // namespace iolens
