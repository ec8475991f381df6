#include "cli/commands/io.h"
#include "cli/render/json.h"
#include "cli/render/status_text.h"
#include "iolens/v1/status.pb.h"

namespace iolens {

Status run_status(const Arguments& arguments) {
    v1::DaemonStatus status;
    RETURN_IF_ERROR(DaemonClient(daemon_address(arguments)).status(status));
    return print(arguments.format == Format::kJson ? status_json(status) : status_text(status));
}

}  // namespace iolens
