#include "daemon/sources/sleep_labels.h"

#include "lib/arch/arch.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/query/layers.h"
#include "lib/query/prefixes.h"
#include "lib/query/wait_reason.h"

namespace iolens {
namespace {

// In the order of their enums.
constexpr const char* kThreadStates[] = {"running", "runnable", "runnable", "blocked", "idle"};
constexpr const char* kWaitsAwake[] = {"running", "cpu", "cpu-limit"};
constexpr const char* kSleepStates[] = {"io", "uninterruptible", "interruptible"};
constexpr const char* kFutexKinds[] = {"mutex", "pi-mutex", "other"};
constexpr const char* kWakers[] = {"", "", "disk", "timer", "network", "interrupt"};

// A sleep in any other call is blocked. One that is too new to have a name is "syscall_N".
const std::pair<abi::call_class, Prefixes> kCalls[] = {
    {abi::CALL_READS, Prefixes("read$ readv$ pread")},
    {abi::CALL_FUTEX, Prefixes("futex$")},
    {abi::CALL_LOCKS, Prefixes("fcntl$")},
    {abi::CALL_FLOCKS, Prefixes("flock$")},
    {abi::CALL_SUBMITS, Prefixes("io_submit$")},
    {abi::CALL_REAPS, Prefixes("io_getevents$ io_pgetevents$")},
    {abi::CALL_URING, Prefixes("io_uring_enter$")},
    {abi::CALL_IDLES,
     Prefixes("poll$ ppoll$ select$ pselect epoll_ nanosleep$ clock_nanosleep$ pause$ rt_sig wait "
              "accept recv msgrcv$ mq_timedreceive$ sem futex_ ioctl$ splice$ tee$ vmsplice$ "
              "syslog$ restart_syscall$ syscall_")},
};

const std::pair<abi::call_flag, Prefixes> kArguments[] = {
    {abi::CALL_HAS_FILE,
     Prefixes(
         "read$ readv$ pread write$ writev$ pwrite fsync$ fdatasync$ sync_file_range$ syncfs$ "
         "fallocate$ ftruncate$ fadvise readahead$ flock$ fcntl$ ioctl$ lseek$ getdents fstat$ "
         "fstatfs$ fchmod$ fchown$ fgetxattr$ fsetxattr$ flistxattr$")},
    {abi::CALL_HAS_SIZE, Prefixes("read$ write$ pread64$ pwrite64$")},
    {abi::CALL_HAS_OFFSET, Prefixes("pread pwrite")},
    {abi::CALL_AT_POSITION, Prefixes("read$ readv$ write$ writev$")},
};

std::string syscall_name(uint32_t number) {
    if (number == abi::SYSCALL_NONE) return "";
    if (number == abi::SYSCALL_FAULT) return "fault";
    return number == abi::SYSCALL_KERNEL_THREAD ? "kthread" : arch::syscall_name(number);
}

}  // namespace

void classify_syscalls(abi::ledger_settings& settings) {
    for (uint32_t number = 0; number < abi::MAX_SYSCALLS; ++number) {
        const auto* listed =
            std::ranges::find_if(kCalls, [name = arch::syscall_name(number)](const auto& one) {
                return one.second.match(name);
            });
        settings.calls[number] = listed == std::end(kCalls) ? abi::CALL_BLOCKS : listed->first;
        for (const auto& [flag, calls] : kArguments)
            if (calls.match(arch::syscall_name(number))) settings.calls[number] |= flag;
    }
}

void SleepLabels::advance() {
    constexpr size_t kMostReasons = 16384;
    disks_.advance();
    if (reasons_.size() > kMostReasons) reasons_.clear();
    // Only when the clock has been stepped, so that one wait keeps one `since`.
    if (const Time boot = wall_time() - monotonic_time();
        absl::AbsDuration(boot - boot_) > absl::Milliseconds(100))
        boot_ = boot;
}

void SleepLabels::describe(const abi::series& series, RowLabels& labels) const {
    if (series.table == abi::FUTEX_WAITS) {
        labels.emplace_back("type"_label, kFutexKinds[series.op]);
    } else if (series.table == abi::SLEEPS) {
        labels.emplace_back("state"_label, kSleepStates[series.op]);
        labels.emplace_back("syscall"_label, syscall_name(series.detail));
    } else if (series.table == abi::WALL) {
        labels.emplace_back("state"_label, kThreadStates[series.op]);
    } else if (series.table == abi::WALL_STUCK) {
        labels.emplace_back("since"_label,
                            format_rfc3339(boot_ + absl::Nanoseconds(series.subject)));
    }
}

std::string_view SleepLabels::reason(const Sampled& sample, const abi::sleep_note& note) {
    const abi::series& series = sample.series;
    const bool of_offcpu = series.table == abi::SLEEPS;
    if (!of_offcpu && series.op < abi::BLOCKED) return kWaitsAwake[series.op];
    if (note.frozen) return "stopped";
    const std::string syscall = syscall_name(series.detail);
    const bool idle = of_offcpu ? series.op == abi::SLEEP_INTERRUPTIBLE && syscall != "io_submit"
                                : series.op == abi::IDLE;
    std::string_view& known = reasons_[{sample.origin.task.id, series.detail, idle}];
    if (known.empty())
        known = wait_reason(
            sample.dictionary,
            {sample.stack, syscall, idle, note.awaits_lock != 0,
             note.awaits_lock && note.lock_type == (abi::LOCK_PERCPU | abi::LOCK_FOR_READ),
             note.io_limited != 0,
             sample.origin.file ? from_buffer(sample.origin.file->type) : ""});
    return known;
}

void SleepLabels::describe_waker(const abi::sleep_note& note, RowLabels& labels) {
    const abi::waker& waker = note.waker;
    if (note.waker_kind == abi::WAKER_THREAD) {
        labels.emplace_back("waker"_label, from_buffer(waker.name));
        labels.emplace_back("waker_tid"_label, std::to_string(waker.id));
    } else if (note.waker_kind == abi::WAKER_DISK && waker.name[0]) {
        disks_.learn(waker.id, from_buffer(waker.name));
        labels.emplace_back("waker"_label, disks_.name(waker.id));
        labels.emplace_back("device"_label, disks_.name(waker.id));
    } else {
        labels.emplace_back("waker"_label, kWakers[note.waker_kind]);
    }
}

void SleepLabels::describe_sample(const Sampled& sample, RowLabels& labels) {
    const abi::series& series = sample.series;
    if (series.table == abi::FUTEX_WAITS) {
        const std::string caller = lock_caller(sample.dictionary, sample.stack, true);
        const std::string place =
            series.subject ? fmt::format("{}:{:#x}", sample.origin.task.pid, series.subject)
                           : "[other]";
        labels.emplace_back("lock"_label, futexes_.name("futex", place, monotonic_time()));
        labels.emplace_back("class"_label, caller);
        labels.emplace_back("caller"_label, caller);
        return;
    }
    const auto note = sample.note<abi::sleep_note>();
    labels.emplace_back("wait"_label, reason(sample, note));
    if (series.table == abi::SLEEPS) return;
    labels.emplace_back("syscall"_label, syscall_name(series.detail));
    describe_waker(note, labels);
    if (!note.holder) return;
    // A file lock outlives the process that took it, in any that shares the descriptor.
    const std::string holder = read_attribute(fmt::format("/proc/{}/comm", note.holder));
    labels.emplace_back("holder"_label, holder.empty() ? "[exited]" : holder);
    labels.emplace_back("holder_tid"_label, std::to_string(note.holder));
}

}  // namespace iolens
