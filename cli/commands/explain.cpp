#include "cli/commands/commands.h"
#include "cli/render/explain_text.h"
#include "cli/render/json.h"
#include "cli/shared/comparison.h"
#include "cli/shared/report_options.h"
#include "lib/base/text.h"
#include "lib/diagnose/onset.h"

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
        baseline_.declare_times(flags);
        printing_.declare(flags);
    }

    Status run() override {
        ASSIGN_OR_RETURN(const EachHost now, load_each_host(source_, where_));
        Coverage coverage;
        for (const Profile& profile : now.profiles) coverage.merge(profile.coverage);
        ASSIGN_OR_RETURN(const std::vector<Profile> earlier, baselines(coverage));
        ASSIGN_OR_RETURN(Diagnosis diagnosis, diagnose(now.profiles, earlier, where_));
        if (source_.input.empty()) date(diagnosis);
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
    /// The one that was asked for, or else the period before, the half hour before that, and the
    /// same time a day earlier.
    StatusOr<std::vector<Profile>> baselines(const Coverage& now) const {
        constexpr Duration kDay = absl::Hours(24);
        constexpr Duration kLongAgo =
            absl::Minutes(30);  // or an incident that goes on is its own baseline
        if (now.spans.empty()) return std::vector<Profile>();
        const Span span = now.extent();
        const auto load = [&](const ProfileSource& source) {
            return load_each_host(source, where_, baseline_tables());
        };
        if (baseline_.is_given()) {
            StatusOr<EachHost> given = load(baseline_.source_for(source_, span));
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
            if (!source_.input.empty()) break;
            ProfileSource earlier = source_;
            ask_for_the_time_before({period.end, period.end + period.length()}, earlier);
            for (Profile& profile : load(earlier).value_or(EachHost{}).profiles)
                if (!profile.tables.empty()) profiles.push_back(std::move(profile));
        }
        return profiles;
    }

    /// A finding without its time is still worth showing.
    void date(Diagnosis& diagnosis) const {
        constexpr uint32_t kSteps = 60;
        const Span range = diagnosis.coverage.extent();
        ProfileSource longer = source_;
        longer.debug = {};
        longer.since =
            format_rfc3339(range.inside().start - std::min(range.length(), absl::Minutes(10)));
        longer.until = format_rfc3339(range.inside().end);
        for (const Selection& selection : traces_of(diagnosis.findings))
            if (const auto steps = load_steps(longer, selection, kSteps); steps.ok())
                date_findings(*steps, range, diagnosis.findings);
    }

    BaselineOptions baseline_;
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
