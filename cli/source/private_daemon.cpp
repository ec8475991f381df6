#include "cli/source/private_daemon.h"

#include <fcntl.h>

#include <absl/strings/strip.h>

#include "cli/source/daemon_client.h"
#include "lib/base/file.h"

namespace iolens {
namespace {

namespace fs = std::filesystem;

std::string find_daemon() {
    std::error_code ignored;
    const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).replace_filename("iolensd");
    return fs::exists(beside, ignored) ? beside.string() : "iolensd";
}

}  // namespace

StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::start(
    const std::vector<std::string>& flags) {
    std::string directory = "/tmp/iolens-XXXXXX";  // TMPDIR may be too long for a socket's path
    if (!mkdtemp(directory.data())) return errno_error("cannot make a directory in /tmp");
    auto daemon = std::make_unique<PrivateDaemon>();
    daemon->directory_ = directory;

    const fs::path log_path = daemon->directory_ / "log";
    const UniqueFd log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    // Frequent drains see the mappings of short-lived processes. A recording is asked for, and
    // ends.
    std::vector<std::string> command = {
        find_daemon(),    "--listen", daemon->address(), "--no-history",
        "--drain-period", "100ms",    "--stack-budget",  "100%"};
    command.insert(command.end(), flags.begin(), flags.end());
    ASSIGN_OR_RETURN(Process started, Process::start(command, {log.get(), log.get(), true}));
    Process& process = daemon->process_.emplace(std::move(started));

    while (process.running()) {
        if (probe_socket(daemon->socket_path()).ok()) return daemon;
        absl::SleepFor(absl::Milliseconds(10));
    }
    const std::string said = read_attribute(log_path);
    const std::string last_line = said.substr(said.rfind('\n') + 1);
    if (last_line.empty())
        return error(Code::kInternal, "iolensd ended with status {}", process.wait());
    return Status(process.wait() == 2 ? Code::kInvalidArgument : Code::kFailedPrecondition,
                  absl::StripPrefix(last_line, "iolensd: "));
}

PrivateDaemon::~PrivateDaemon() {
    process_.reset();
    std::error_code ignored;
    fs::remove_all(directory_, ignored);
}

}  // namespace iolens
