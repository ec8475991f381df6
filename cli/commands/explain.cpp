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
    for (const auto& [flag, file] : {std::pair("ca", arguments.tls.ca),
                                     {"cert", arguments.tls.cert},
                                     {"key", arguments.tls.key}})
        if (!file.empty()) flags += fmt::format(" --tls-{} {}", flag, shell_word(file));
    const Span span = coverage.extent().inside();
    return flags + fmt::format(" --since {} --until {}", format_rfc3339(span.start),
                               format_rfc3339(span.end));
}

StatusOr<Diagnosis> diagnosis_of(const Arguments& arguments) {
    ASSIGN_OR_RETURN(const Profile profile, load_profile(arguments, {}));
    Profile previous;
    if (arguments.input.empty() && !profile.coverage.spans.empty()) {
        Arguments earlier = arguments;
        ask_for_the_time_before(profile.coverage.extent(), earlier);
        if (StatusOr<Profile> found = load_profile(earlier, {}); found.ok())
            previous = *std::move(found);
    }
    ASSIGN_OR_RETURN(Diagnosis diagnosis, diagnose(profile, previous, arguments.report.where));
    for (Finding& finding : diagnosis.findings)
        finding.command += same_profile(arguments, profile.coverage);
    return diagnosis;
}

/// In a merged profile a rate is an average, also over hosts that did not measure it.
std::vector<Finding> findings_of_each_host(const Arguments& arguments) {
    std::vector<Finding> findings;
    for (const std::string& host : arguments.hosts) {
        Arguments alone = arguments;
        alone.hosts = {host};
        // The header names those that do not answer.
        if (StatusOr<Diagnosis> own = diagnosis_of(alone); own.ok())
            std::ranges::move(own->findings, std::back_inserter(findings));
    }
    rank(findings);
    return findings;
}

}  // namespace

Status run_explain(const Arguments& arguments) {
    ASSIGN_OR_RETURN(Diagnosis diagnosis, diagnosis_of(arguments));
    if (arguments.hosts.size() > 1) diagnosis.findings = findings_of_each_host(arguments);
    return show(
        arguments, [&] { return explain_text(diagnosis); }, [&] { return explain_json(diagnosis); },
        "findings");
}

}  // namespace iolens
