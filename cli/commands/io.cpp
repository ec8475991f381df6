#include "cli/commands/io.h"

#include <cstdio>

#include "cli/source/profile_file.h"
#include "lib/base/address.h"
#include "lib/base/text.h"

namespace iolens {

std::string daemon_address(const Arguments& arguments) {
    return arguments.host.empty() ? kDefaultAddress : arguments.host;
}

StatusOr<Profile> load_profile(const Arguments& arguments, const Selection& selection) {
    if (arguments.input.empty())
        return DaemonClient(daemon_address(arguments)).query(selection, arguments.range);
    if (arguments.range.since || arguments.range.until)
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
