#include "cli/commands/commands.h"
#include "cli/render/explain_text.h"
#include "cli/render/json.h"
#include "cli/shared/comparison.h"
#include "cli/shared/report_options.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

/// The flags that ask for the same profile again.
std::string same_profile(const ProfileSource& source, const Coverage& coverage) {
    if (!source.input.empty()) return " -i " + shell_word(source.input);
    std::string flags = source.insecure ? " --insecure" : "";
    for (const std::string& host : source.hosts) flags += " --host " + shell_word(host);
    for (const auto& [flag, value] : {std::pair("tls-ca", source.tls.ca),
                                      {"tls-cert", source.tls.cert},
                                      {"tls-key", source.tls.key},
                                      {"fleet", source.fleet.url},
                                      {"fleet-credentials", source.fleet.credentials},
                                      {"fleet-ca", source.fleet.ca}})
        if (!value.empty() && std::string_view(flag).starts_with("fleet") == source.asks_fleet())
            flags += fmt::format(" --{} {}", flag, shell_word(value));
    const Span span = coverage.extent().inside();
    return flags + fmt::format(" --since {} --until {}", format_rfc3339(span.start),
                               format_rfc3339(span.end));
}

class ExplainCommand : public Command {
  public:
    void declare(Flags& flags) override {
        source_.declare_any_past(flags);
        declare_where(flags, where_);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const EachHost now, load_each_host(source_, where_));
        ASSIGN_OR_RETURN(Diagnosis diagnosis,
                         diagnose(now.profiles, period_before(now.profiles), where_));
        diagnosis.coverage.unanswered = now.unanswered;
        for (Finding& finding : diagnosis.findings) {
            if (source_.asks_fleet() || source_.hosts.size() > 1)
                finding.command += " --where " + shell_word("host=" + finding.host);
            finding.command += same_profile(source_, diagnosis.coverage);
        }
        return printing_.show(
            [&](Output& out) { out += explain_text(diagnosis, !source_.input.empty()); },
            [&] { return explain_json(diagnosis); }, "findings");
    }

  private:
    std::vector<Profile> period_before(const std::vector<Profile>& now) const {
        Coverage coverage;
        for (const Profile& profile : now) coverage.merge(profile.coverage);
        if (!source_.input.empty() || coverage.spans.empty()) return {};
        ProfileSource earlier = source_;
        ask_for_the_time_before(coverage.extent(), earlier);
        return load_each_host(earlier, where_).value_or(EachHost{}).profiles;
    }

    ProfileSource source_;
    std::vector<Condition> where_;
    Printing printing_;
};

}  // namespace

const CommandSpec kExplainCommand{
    "explain", "Say what is wrong, with the evidence",
    "  iolens explain --since 1m\n"
    "  iolens explain --since 03:10 --until 03:15 --where comm=postgres",
    make_command<ExplainCommand>};

}  // namespace iolens
