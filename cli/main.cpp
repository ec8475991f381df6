#include "cli/commands/commands.h"
#include "cli/shared/printing.h"
#include "lib/base/time.h"

namespace iolens {
namespace {

Status run(int argc, char** argv) try {
    ASSIGN_OR_RETURN(const std::unique_ptr<Command> command, choose_command(kCommands, argc, argv));
    if (!command) return {};
    if (const Status zone = check_local_zone(); !zone.ok()) note(message(zone));
    return command->run();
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
