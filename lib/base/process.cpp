#include "lib/base/process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/time.h"

namespace iolens {
namespace {

[[noreturn]] void run_child(char* const* arguments, const Process::Options& options, int channel) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (options.own_group) setpgid(0, 0);
    if (options.adopts_orphans) prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    dup2(options.out, STDOUT_FILENO);
    dup2(options.err, STDERR_FILENO);

    if (char go = 0; read(channel, &go, 1) == 1) execvp(arguments[0], arguments);
    const int number = errno;
    send(channel, &number, sizeof number, MSG_NOSIGNAL);
    _exit(127);
}

}  // namespace

StatusOr<Process> Process::prepare(const std::vector<std::string>& command, Options options) {
    std::vector<char*> arguments(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i)
        arguments[i] = const_cast<char*>(command[i].c_str());

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno_error("cannot run {}", command[0]);
    UniqueFd ours(ends[0]);
    const UniqueFd theirs(ends[1]);

    Process process;
    process.program_ = command[0];
    process.pid_ = fork();
    if (process.pid_ < 0) return errno_error("cannot run {}", command[0]);
    if (process.pid_ == 0) {
        close(ours.get());
        run_child(arguments.data(), options, theirs.get());
    }
    process.channel_ = std::move(ours);
    return process;
}

Status Process::release() {
    int number = 0;
    send(channel_.get(), "!", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(channel_.get(), &number, sizeof number)) <= 0) return {};
    errno = number;
    return errno_error("cannot run {}", program_);
}

StatusOr<Process> Process::start(const std::vector<std::string>& command, Options options) {
    ASSIGN_OR_RETURN(Process process, prepare(command, options));
    RETURN_IF_ERROR(process.release());
    return process;
}

Process::~Process() {
    if (!channel_) return;
    signal(SIGTERM);
    signal(SIGCONT);
    const Duration deadline = monotonic_time() + absl::Seconds(5);
    while (running() && monotonic_time() < deadline) absl::SleepFor(absl::Milliseconds(2));
    signal(SIGKILL);
    wait();
}

void Process::signal(int number) const {
    if (!exit_code_) kill(pid_, number);
}

void Process::reap(int flags) {
    int status = 0;
    if (!exit_code_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) != 0)
        exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool Process::running() {
    reap(WNOHANG);
    return !exit_code_;
}

int Process::wait() {
    reap(0);
    return exit_code_.value_or(1);
}

}  // namespace iolens
