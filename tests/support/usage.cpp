#include "tests/support/usage.h"

#include "lib/base/file.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

/// A field that is summed over some of a process's files.
double total(pid_t pid, const std::string& files, const std::string& awk) {
    return std::stod(sh(fmt::format(
        "cat /proc/{}/{} 2>/dev/null | awk '{} END {{ printf \"%.0f\", sum }}'", pid, files, awk)));
}

}  // namespace

double cpu_ns(pid_t pid) {
    return total(pid, "task/*/schedstat", "{ sum += $1 }");
}

double bpf_run_ns(pid_t pid) {
    return total(pid, "fdinfo/*", "/^run_time_ns/ { sum += $2 }");
}

double resident_bytes(pid_t pid) {
    return total(pid, "smaps",
                 "/^[0-9a-f]+-/ { map = /bpf-map/ } /^Rss:/ && !map { sum += $2 * 1024 }");
}

double descriptors(pid_t pid) {
    return static_cast<double>(list_directory(fmt::format("/proc/{}/fd", pid)).size());
}

double all_map_bytes() {
    double bytes = 0;
    for (const Json& map : Json::parse(sh("bpftool --json map show")))
        bytes += map.value("bytes_memlock", 0.0);
    return bytes;
}

}  // namespace iolens::test
