#include "lib/base/pid_namespace.h"

#include <sys/stat.h>

#include "lib/base/file.h"

namespace iolens {

uint32_t own_pid_namespace() {
    constexpr ino_t kHosts = 0xeffffffc;  // PROC_PID_INIT_INO
    struct stat file{};
    stat("/proc/self/ns/pid", &file);
    return file.st_ino == kHosts ? 0 : file.st_ino;
}

bool proc_is_the_hosts() {
    // Only the host's namespace has kernel threads, and their parent is always its second process.
    return own_pid_namespace() == 0 || read_attribute("/proc/2/comm") == "kthreadd";
}

}  // namespace iolens
