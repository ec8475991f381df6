// The two profiles of `diff`, and of `export` with a baseline.
#pragma once

#include "cli/shared/profile_source.h"

namespace iolens {

struct BaselineOptions {
    std::string input;
    std::vector<std::string> hosts;
    std::string since;
    std::string until;
    std::string event;
    std::vector<Condition> where;

    void declare(Flags& flags);
    /// A file or a time alone.
    void declare_times(Flags& flags);
    bool is_given() const;

    /// What the flags leave open is as in `other`, which covers `span`.
    ProfileSource source_for(const ProfileSource& other, Span span) const;
};

struct Comparison {
    /// As if it had been asked for alone.
    struct Side {
        ProfileSource source;
        ReportSpec spec;
        Profile profile;
    };

    Side baseline;
    Side other;
};

/// Sets --since and --until to the period of the same length before a span.
void ask_for_the_time_before(Span span, ProfileSource& source);

/// Sets them to the intervals that a profile had, though "the last five minutes" has moved on.
void ask_for_the_same_time(const Coverage& coverage, ProfileSource& source);

/// What the --baseline flags leave open is as in the other. With none, it is the time just before.
StatusOr<Comparison> load_comparison(const ProfileSource& source, const ReportSpec& spec,
                                     const BaselineOptions& given, const Selection& selection);

}  // namespace iolens
