#include <sys/syscall.h>

#include "daemon/collect/lock_names.h"
#include "daemon/collect/skeletons.h"
#include "daemon/collect/source.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

constexpr const char* kStates[] = {"io", "uninterruptible", "interruptible"};

constexpr const char* kFutexKinds[] = {"mutex", "pi-mutex", "other"};

std::string syscall_name(uint32_t number) {
    static const std::map<uint32_t, const char*> names = {
#include "syscall_names.inc"
        {abi::SYSCALL_FAULT, "fault"},
        {abi::SYSCALL_KERNEL_THREAD, "kthread"},
    };
    const auto name = names.find(number);
    return name != names.end() ? name->second : fmt::format("syscall_{}", number);
}

class OffCpuSource : public Source {
  public:
    OffCpuSource(Probe probe, const abi::offcpu_settings& settings)
        : Source(std::move(probe), sleep_tables(), ""), settings_(settings) {}

    std::string detail(const std::string& event) const override {
        const char* covered =
            event == "futex"
                ? (settings_.all_sleeps ? "every futex wait" : "waits for mutexes")
                : (settings_.all_sleeps ? "every sleep" : "I/O and uninterruptible waits");
        return fmt::format("{}; {}", covered,
                           settings_.wake_hook ? "long ones always get a stack"
                                               : "stacks are sampled before their length is known");
    }

    void describe(const abi::series& series, Labels& labels) override {
        if (series.table == abi::FUTEX_WAITS) {
            labels.emplace_back("type", kFutexKinds[series.op]);
        } else {
            labels.emplace_back("state", kStates[series.op]);
            labels.emplace_back("syscall", syscall_name(series.detail));
        }
    }

    void describe_sample(const Sampled& sample, Labels& labels) override {
        if (sample.series.table != abi::FUTEX_WAITS) return;
        const std::string caller = lock_caller(sample.dictionary, sample.stack, true);
        const std::string place =
            fmt::format("{}:{:#x}", sample.origin.task.pid, sample.series.subject);
        labels.emplace_back("lock", futexes_.name("futex", place, monotonic_time()));
        labels.emplace_back("class", caller);
        labels.emplace_back("caller", caller);
    }

  private:
    const abi::offcpu_settings settings_;
    InstanceNames futexes_;
};

}  // namespace

StartedSource start_offcpu(const SourceRequest& request) {
    std::vector<Hook> hooks;
    if (request.kernel.has_tracepoint("sched_exit_tp"))
        hooks.push_back({.program = "on_scheduler_exit", .meters = true, .tables = 2});
    else if (request.kernel.function_hooks().ok())
        hooks.push_back({.program = "on_schedule_return", .meters = true, .tables = 2});
    const bool wake_hook = !hooks.empty();
    hooks.push_back({.program = "on_switch", .meters = true, .tables = 2});

    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::offcpu_bpf>());
    const abi::offcpu_settings settings{SYS_io_submit,
                                        SYS_io_uring_enter,
                                        SYS_futex,
                                        wake_hook,
                                        request.settings.all_sleeps,
                                        request.events.contains("offcpu"),
                                        request.events.contains("futex")};
    object.set_constants(".rodata.settings", settings);
    ASSIGN_OR_RETURN(Probe probe,
                     Probe::start(std::move(object),
                                  Probe::limits_for(request.settings.stack_limit(), 32), hooks));
    return std::make_unique<OffCpuSource>(std::move(probe), settings);
}

}  // namespace iolens
