#include "cli/shared/explanation.h"

#include "lib/base/text.h"
#include "lib/diagnose/onset.h"

namespace iolens {
namespace {

/// The flags that ask for the same profile again.
std::string same_profile(ProfileSource source, const Coverage& coverage) {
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
    ask_for_the_same_time(coverage, source);
    return flags + fmt::format(" --since {} --until {}", source.since, source.until);
}

/// The one that was asked for, or else the period before, the half hour before that, and the
/// same time a day earlier.
StatusOr<std::vector<Profile>> load_baselines(const ProfileSource& source,
                                              const std::vector<Condition>& where,
                                              const BaselineOptions& baseline,
                                              const Coverage& now) {
    constexpr Duration kDay = absl::Hours(24);
    constexpr Duration kLongAgo =
        absl::Minutes(30);  // or an incident that goes on is its own baseline
    if (now.spans.empty()) return std::vector<Profile>();
    const Span span = now.extent();
    const auto load = [&](const ProfileSource& other) {
        return load_each_host(other, where, baseline_tables());
    };
    if (baseline.is_given()) {
        StatusOr<EachHost> given = load(baseline.source_for(source, span));
        RETURN_IF_ERROR(in_context("the baseline", given.status()));
        if (std::ranges::all_of(given->profiles,
                                [](const Profile& one) { return one.tables.empty(); }))
            return error(Code::kNotFound, "nothing was measured in the baseline's time");
        return std::move(given->profiles);
    }
    std::vector<Span> periods = {{span.start - span.length(), span.start}};
    if (span.length() <= kLongAgo / 3)
        periods.push_back({span.start - kLongAgo, span.start - span.length()});
    if (span.length() <= kDay / 2) periods.push_back({span.start - kDay, span.end - kDay});
    std::vector<Profile> profiles;
    for (const Span& period : periods) {
        if (!source.input.empty()) break;
        ProfileSource earlier = source;
        ask_for_the_time_before({period.end, period.end + period.length()}, earlier);
        for (Profile& profile : load(earlier).value_or(EachHost{}).profiles)
            if (!profile.tables.empty()) profiles.push_back(std::move(profile));
    }
    return profiles;
}

/// A finding without its time is still worth showing.
void date(const ProfileSource& source, Diagnosis& diagnosis) {
    constexpr uint32_t kSteps = 60;
    const Span range = diagnosis.coverage.extent();
    ProfileSource longer = source;
    longer.debug = {};
    longer.since =
        format_rfc3339(range.inside().start - std::min(range.length(), absl::Minutes(10)));
    longer.until = format_rfc3339(range.inside().end);
    for (const Selection& selection : traces_of(diagnosis.findings))
        if (const auto steps = load_steps(longer, selection, kSteps); steps.ok())
            date_findings(*steps, range, diagnosis.findings);
}

}  // namespace

StatusOr<Diagnosis> explain(const ProfileSource& source, std::span<const Profile> now,
                            const std::vector<Condition>& where, const BaselineOptions& baseline) {
    Coverage coverage;
    for (const Profile& profile : now) coverage.merge(profile.coverage);
    ASSIGN_OR_RETURN(const std::vector<Profile> earlier,
                     load_baselines(source, where, baseline, coverage));
    ASSIGN_OR_RETURN(Diagnosis diagnosis, diagnose(now, earlier, where));
    if (source.input.empty()) date(source, diagnosis);
    for (Finding& finding : diagnosis.findings) {
        if (source.asks_fleet() || source.hosts.size() > 1)
            finding.command += " --where " + shell_word("host=" + finding.host);
        finding.command += same_profile(source, diagnosis.coverage);
    }
    return diagnosis;
}

}  // namespace iolens
