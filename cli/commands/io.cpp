#include "cli/commands/io.h"

#include <cstdio>

#include "cli/source/profile_file.h"
#include "lib/base/text.h"

namespace iolens {

StatusOr<Hosts> connect(const Arguments& arguments, const std::string& otherwise) {
    return Hosts::create(arguments.hosts.empty() ? std::vector{otherwise} : arguments.hosts,
                         {arguments.tls, arguments.insecure, note});
}

StatusOr<TimeRange> time_range(const Arguments& arguments) {
    return parse_range(arguments.since, arguments.until, wall_time(), absl::LocalTimeZone());
}

StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection) {
    ASSIGN_OR_RETURN(const TimeRange range, time_range(arguments));
    if (arguments.input.empty()) {
        ASSIGN_OR_RETURN(Hosts hosts, connect(arguments));
        ASSIGN_OR_RETURN(Profile profile, hosts.query(selection, range));
        profile.coverage.unanswered = hosts.unanswered();
        return profile;
    }
    if (range.since || range.until)
        return error(
            Code::kInvalidArgument,
            "a recording is one profile, and cannot be cut by time: leave out --since and --until");
    return read_profile_file(arguments.input);
}

Status print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
        return errno_error("cannot write to standard output");
    return {};
}

void note(std::string_view text) {
    std::fputs(("iolens: " + printable(text) + '\n').c_str(), stderr);
}

}  // namespace iolens
