#include <sys/syscall.h>

#include "daemon/naming/lock_names.h"
#include "daemon/sources/catalogue.h"
#include "lib/arch/arch.h"
#include "lib/query/layers.h"
#include "skeletons/offcpu.h"

namespace iolens {
namespace {

constexpr const char* kStates[] = {"io", "uninterruptible", "interruptible"};

constexpr const char* kFutexKinds[] = {"mutex", "pi-mutex", "other"};

std::string syscall_name(uint32_t number) {
    if (number == abi::SYSCALL_FAULT) return "fault";
    return number == abi::SYSCALL_KERNEL_THREAD ? "kthread" : arch::syscall_name(number);
}

class OffCpuSource : public Source {
  public:
    OffCpuSource(Probe probe, const abi::offcpu_settings& settings)
        : Source(std::move(probe), tables_of({"offcpu"_table, "futex"_table}), ""),
          settings_(settings) {}

    std::string detail(const std::string& event) const override {
        const char* covered =
            event == "futex"_event
                ? (settings_.all_sleeps ? "every futex wait" : "waits for mutexes")
                : (settings_.all_sleeps ? "every sleep" : "I/O and uninterruptible waits");
        return fmt::format("{}; {}", covered,
                           settings_.wake_hook ? "long ones always get a stack"
                                               : "stacks are sampled before their length is known");
    }

    void describe(const abi::series& series, RowLabels& labels) override {
        if (series.table == abi::FUTEX_WAITS) {
            labels.emplace_back("type"_label, kFutexKinds[series.op]);
        } else {
            labels.emplace_back("state"_label, kStates[series.op]);
            labels.emplace_back("syscall"_label, syscall_name(series.detail));
        }
    }

    void describe_sample(const Sampled& sample, RowLabels& labels) override {
        if (sample.series.table != abi::FUTEX_WAITS) return;
        const std::string caller = lock_caller(sample.dictionary, sample.stack, true);
        const std::string place =
            fmt::format("{}:{:#x}", sample.origin.task.pid, sample.series.subject);
        labels.emplace_back("lock"_label, futexes_.name("futex", place, monotonic_time()));
        labels.emplace_back("class"_label, caller);
        labels.emplace_back("caller"_label, caller);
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
                                        request.events.contains("offcpu"_event),
                                        request.events.contains("futex"_event)};
    object.set_constants(".rodata.settings", settings);
    ASSIGN_OR_RETURN(Probe probe,
                     Probe::start(std::move(object),
                                  Probe::limits_for(request.settings.stack_limit(), 32), hooks));
    return std::make_unique<OffCpuSource>(std::move(probe), settings);
}

}  // namespace iolens
