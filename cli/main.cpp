#include "cli/commands/io.h"
#include "cli/flags.h"

int main(int argc, char** argv) {
    const auto arguments = iolens::parse_flags(argc, argv);
    const iolens::Status status =
        arguments.ok() && arguments->command ? arguments->command(*arguments) : arguments.status();
    if (!status.ok()) iolens::note(iolens::message(status));
    return iolens::exit_code(status);
}
