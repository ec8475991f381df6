#include "cli/commands/io.h"
#include "cli/flags.h"

namespace iolens {
namespace {

Status run(int argc, char** argv) try {
    ASSIGN_OR_RETURN(const Arguments arguments, parse_flags(argc, argv));
    if (!arguments.command) return {};
    if (const Status zone = check_local_zone(); !zone.ok()) note(message(zone));
    return arguments.command(arguments);
} catch (const std::bad_alloc&) {
    return error(Code::kResourceExhausted,
                 "out of memory: allow more, or ask for less with -g none, --max-stack or --where");
}

}  // namespace
}  // namespace iolens

int main(int argc, char** argv) {
    const iolens::Status status = iolens::run(argc, argv);
    if (!status.ok()) iolens::note(iolens::message(status));
    return iolens::exit_code(status);
}
