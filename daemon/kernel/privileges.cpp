#include "daemon/kernel/privileges.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include <fmt/ranges.h>

namespace iolens {

bool has_capability(int capability) {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

Status check_privileges() {
    std::vector<const char*> missing;
    if (!has_capability(CAP_BPF)) missing.push_back("CAP_BPF");
    if (!has_capability(CAP_PERFMON)) missing.push_back("CAP_PERFMON");
    if (missing.empty() || has_capability(CAP_SYS_ADMIN)) return {};
    return error(Code::kPermissionDenied, "loading BPF programs needs {}: run as root",
                 fmt::join(missing, " and "));
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace iolens
