#include "cli/shared/comparison.h"

namespace iolens {
namespace {

// Inside a range's edges, so as to take in no interval next to it.
constexpr Duration kMargin = absl::Milliseconds(50);
constexpr const char* kGroup = "Baseline";

}  // namespace

void ask_for_the_time_before(Span span, ProfileSource& source) {
    source.since = format_rfc3339(span.start - span.length() + kMargin);
    source.until = format_rfc3339(span.start - kMargin);
}

void ask_for_the_same_time(const Coverage& coverage, ProfileSource& source) {
    const Span span = coverage.extent().inside();
    source.since = format_rfc3339(span.start);
    source.until = format_rfc3339(span.end);
}

void BaselineOptions::declare_times(Flags& flags) {
    flags.add("--baseline", "FILE", "Compare with a file", input).in_group(kGroup);
    flags.add("--baseline-since", "TIME", "Or with this time", since)
        .in_group(kGroup)
        .excludes("--baseline");
    flags.add("--baseline-until", "TIME", "Its end", until).in_group(kGroup).excludes("--baseline");
}

void BaselineOptions::declare(Flags& flags) {
    declare_times(flags);
    flags.add("--baseline-host", "ADDR", "Or with this host; may be repeated", hosts)
        .in_group(kGroup)
        .excludes("--baseline");
    flags
        .parsed("--baseline-where", "LABEL=VALUE",
                "Or with these rows, instead of --where's for that label", parse_condition, where)
        .in_group(kGroup);
    flags.add("--baseline-event", "EVENT", "The baseline's event, if it has another name", event)
        .in_group(kGroup);
}

bool BaselineOptions::is_given() const {
    return !input.empty() || !hosts.empty() || !since.empty() || !until.empty() || !where.empty();
}

ProfileSource BaselineOptions::source_for(const ProfileSource& other, Span span) const {
    ProfileSource baseline = other;
    if (!input.empty() || !hosts.empty() || !since.empty() || !until.empty())
        baseline.input = input;
    if (!hosts.empty()) {
        baseline.hosts = hosts;
        baseline.fleet = {};
    }
    if (!input.empty() || !since.empty() || !until.empty()) {
        baseline.since = since;
        baseline.until = until;
        // Or it would hold the time that it is compared with.
        if (until.empty() && input.empty() && hosts.empty() && other.input.empty())
            baseline.until = format_rfc3339(span.start - kMargin);
    } else if (!is_given()) {
        ask_for_the_time_before(span, baseline);
    }
    return baseline;
}

StatusOr<Comparison> load_comparison(const ProfileSource& source, const ReportSpec& spec,
                                     const BaselineOptions& given, const Selection& selection) {
    Comparison both{{source, spec}, {source, spec}};
    ProfileSource& baseline = both.baseline.source;
    if (!given.is_given() && !source.input.empty())
        return error(Code::kInvalidArgument,
                     "a file needs something to compare with, as in iolens diff BASELINE FILE");
    ASSIGN_OR_RETURN(both.other.profile, load_profile(source, selection));
    if (both.other.profile.tables.empty())
        return error(Code::kNotFound, "nothing was measured in that time");

    baseline = given.source_for(source, both.other.profile.coverage.spans.empty()
                                            ? Span()
                                            : both.other.profile.coverage.extent());
    Selection its_own = selection;
    for (std::vector<Condition>* where : {&its_own.where, &both.baseline.spec.where}) {
        std::erase_if(*where, [&](const Condition& condition) {
            return std::ranges::count(given.where, condition.label, &Condition::label);
        });
        where->insert(where->end(), given.where.begin(), given.where.end());
    }
    if (!given.event.empty() && !its_own.events.empty()) its_own.events.push_back(given.event);
    StatusOr<Profile> before = load_profile(baseline, its_own);
    RETURN_IF_ERROR(in_context("the baseline", before.status()));
    if (before->tables.empty())
        return error(Code::kNotFound,
                     "nothing was measured in the baseline's time: choose it with --baseline-since "
                     "and --baseline-until");
    both.baseline.profile = *std::move(before);

    // Another tool's file has its own names for events.
    std::string& event = both.other.spec.event;
    const Table& first = both.baseline.profile.tables.front();
    if (event.empty())
        event = both.other.profile.find(first.name) && given.event.empty()
                    ? first.name
                    : both.other.profile.tables.front().name;
    both.baseline.spec.event =
        !given.event.empty()                                                       ? given.event
        : both.baseline.profile.find(event) || first.labels.contains("host"_label) ? event
                                                                                   : first.name;
    return both;
}

}  // namespace iolens
