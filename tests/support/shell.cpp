#include "tests/support/shell.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "lib/base/file.h"
#include "lib/base/time.h"

namespace iolens::test {
namespace {

// scripts/races puts another build of the daemon first.
constexpr const char* kFindPrograms =
    "PATH=${IOLENS_FIRST:+$IOLENS_FIRST:}" BIN_DIR ":$PATH:/usr/sbin; ";

std::string contents(const UniqueFd& file) {
    return must(read_file(path_of(file)));
}

std::string quoted(const std::string& text) {
    std::string result = "'";
    for (const char c : text) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return result + "'";
}

}  // namespace

Job::Job(const std::string& command)
    : out_(memfd_create("out", MFD_CLOEXEC)),
      err_(memfd_create("err", MFD_CLOEXEC)),
      process_(must(Process::start({"/bin/sh", "-c", kFindPrograms + ("exec " + command)},
                                   {out_.get(), err_.get()}))) {}

std::string Job::out() const {
    return contents(out_);
}

std::string Job::err() const {
    return contents(err_);
}

Outcome Job::wait() {
    return {process_.wait(), out(), err()};
}

Outcome attempt(const std::string& script) {
    return Job("sh -ec " + quoted(script)).wait();
}

std::string sh(const std::string& script) {
    const Outcome outcome = attempt(script);
    if (outcome.code != 0)
        throw std::runtime_error(
            fmt::format("{}\nended with {}: {}{}", script, outcome.code, outcome.err, outcome.out));
    return outcome.out;
}

void await(const std::string& what, const std::function<bool()>& condition) {
    const Duration deadline = monotonic_time() + absl::Minutes(2);
    while (!condition()) {
        if (monotonic_time() > deadline) throw std::runtime_error("gave up waiting for " + what);
        absl::SleepFor(absl::Milliseconds(20));
    }
}

void enter_private_network() {
    if (unshare(CLONE_NEWNET) != 0) throw std::runtime_error("cannot enter a network namespace");
    sh("ip link set lo up");
}

void mount_tracefs() {
    sh("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing");
}

double perf_count(const std::string& event, const std::string& command) {
    mount_tracefs();
    return std::stod(
        sh(fmt::format("perf stat -x, -e {} {} 2>&1 >/dev/null | tail -1", event, command)));
}

bool in_guest() {
    return std::getenv("IOLENS_GUEST") != nullptr;
}

void enter_private_mounts() {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
        throw std::runtime_error("cannot enter a private mount namespace");
}

TempDir::TempDir() {
    std::string name = "/dev/shm/iolens-test-XXXXXX";
    if (!mkdtemp(name.data())) throw std::runtime_error("cannot make " + name);
    path_ = name;
}

TempDir::~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace iolens::test
