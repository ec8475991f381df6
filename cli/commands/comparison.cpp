#include "cli/commands/comparison.h"

namespace iolens {
namespace {

// Inside a range's edges, so as to take in no interval next to it.
constexpr Duration kMargin = absl::Milliseconds(50);

}  // namespace

void ask_for_the_time_before(Span span, Arguments& arguments) {
    arguments.since = format_rfc3339(span.start - span.length() + kMargin);
    arguments.until = format_rfc3339(span.start - kMargin);
}

bool has_baseline(const Arguments& arguments) {
    const Arguments::Baseline& baseline = arguments.baseline;
    return !baseline.input.empty() || !baseline.hosts.empty() || !baseline.since.empty() ||
           !baseline.until.empty() || !baseline.where.empty();
}

StatusOr<Comparison> load_comparison(const Arguments& arguments, const Selection& selection) {
    const Arguments::Baseline& given = arguments.baseline;
    Comparison both{{arguments}, {arguments}};
    Arguments& baseline = both.baseline.arguments;
    if (!has_baseline(arguments) && !arguments.input.empty())
        return error(Code::kInvalidArgument,
                     "a file needs something to compare with, as in iolens diff BASELINE FILE");
    ASSIGN_OR_RETURN(both.other.profile, load_profile(arguments, selection));
    if (both.other.profile.tables.empty())
        return error(Code::kNotFound, "nothing was measured in that time");

    if (!given.input.empty() || !given.hosts.empty() || !given.since.empty() ||
        !given.until.empty())
        baseline.input = given.input;
    if (!given.hosts.empty()) {
        baseline.hosts = given.hosts;
        baseline.fleet = {};
    }
    if (!given.input.empty() || !given.since.empty() || !given.until.empty()) {
        baseline.since = given.since;
        baseline.until = given.until;
        // Or it would hold the time that it is compared with.
        if (given.until.empty() && given.input.empty() && given.hosts.empty() &&
            arguments.input.empty())
            baseline.until = format_rfc3339(both.other.profile.coverage.extent().start - kMargin);
    } else if (!has_baseline(arguments)) {
        ask_for_the_time_before(both.other.profile.coverage.extent(), baseline);
    }
    Selection its_own = selection;
    for (std::vector<Condition>* where : {&its_own.where, &baseline.report.where}) {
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
    std::string& event = both.other.arguments.report.event;
    const Table& first = both.baseline.profile.tables.front();
    if (event.empty())
        event = both.other.profile.find(first.name) && given.event.empty()
                    ? first.name
                    : both.other.profile.tables.front().name;
    baseline.report.event = !given.event.empty() ? given.event
                            : both.baseline.profile.find(event) || first.labels.contains("host")
                                ? event
                                : first.name;
    return both;
}

}  // namespace iolens
