#include "daemon/kernel/perf_sampler.h"

#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/base/file.h"

namespace iolens {
namespace {

/// An event does not come back with its CPU. The CPU's topology directory does, as a new inode.
std::pair<int, ino_t> incarnation_of(int cpu) {
    struct stat topology{};
    stat(fmt::format("/sys/devices/system/cpu/cpu{}/topology", cpu).c_str(), &topology);
    return {cpu, topology.st_ino};
}

std::set<std::pair<int, ino_t>> online_cpus() {
    const std::string list = read_attribute("/sys/devices/system/cpu/online");
    std::set<std::pair<int, ino_t>> cpus;
    for (const absl::string_view range : absl::StrSplit(list, ',')) {
        const std::vector<absl::string_view> ends = absl::StrSplit(range, '-');
        int first = 0;
        int last = 0;
        if (!absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last))
            continue;
        for (int cpu = first; cpu <= last; ++cpu) cpus.insert(incarnation_of(cpu));
    }
    return cpus;
}

StatusOr<UniqueFd> open_event(perf_event_attr event, int cpu) {
    event.size = sizeof event;
    event.disabled = 1;
    UniqueFd fd(
        static_cast<int>(syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (fd) return fd;

    const int number = errno;
    const std::string max_rate = read_attribute("/proc/sys/kernel/perf_event_max_sample_rate");
    uint64_t limit = 0;
    if (number == EACCES || number == EPERM)
        return error(Code::kPermissionDenied,
                     "sampling needs CAP_PERFMON, or CAP_SYS_ADMIN if kernel.perf_event_paranoid "
                     "is above 2");
    if (event.freq && absl::SimpleAtoi(max_rate, &limit) && event.sample_freq > limit)
        return error(Code::kOutOfRange, "{} Hz is above kernel.perf_event_max_sample_rate, {}",
                     event.sample_freq, limit);
    if (number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == EINVAL)
        return error(Code::kUnimplemented,
                     "this CPU has no such counter, or the hypervisor hides its PMU");
    errno = number;
    return errno_error("cannot open a perf event on CPU {}", cpu);
}

}  // namespace

PerfSampler::PerfSampler(const perf_event_attr& event, std::string program)
    : event_(event), program_(std::move(program)) {}

Status PerfSampler::check(const perf_event_attr& event) {
    return open_event(event, sched_getcpu()).status();
}

Status PerfSampler::follow_online_cpus(BpfObject& object) {
    const std::string uevents = read_attribute("/sys/kernel/uevent_seqnum");
    if (!uevents.empty() && uevents == uevents_) return {};
    const auto online = online_cpus();
    std::erase_if(links_, [&](const auto& link) { return !online.contains(link.first); });
    for (const auto& cpu : online) {
        if (links_.contains(cpu)) continue;
        ASSIGN_OR_RETURN(UniqueFd fd, open_event(event_, cpu.first));
        ASSIGN_OR_RETURN(Link link, object.attach_to_perf_event(program_, fd.get()));
        fd.release();
        links_[cpu] = std::move(link);
    }
    uevents_ = uevents;
    return {};
}

}  // namespace iolens
