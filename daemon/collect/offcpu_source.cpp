#include <sys/syscall.h>

#include "daemon/collect/skeletons.h"
#include "daemon/collect/source.h"

namespace iolens {
namespace {

constexpr const char* kStates[] = {"io", "uninterruptible", "interruptible"};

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
    using Source::Source;

    void describe(const abi::series& series, Labels& labels) override {
        labels.emplace_back("state", kStates[series.op]);
        labels.emplace_back("syscall", syscall_name(series.detail));
    }
};

}  // namespace

StartedSource start_offcpu(const SourceRequest& request) {
    std::vector<Hook> hooks;
    if (request.kernel.has_tracepoint("sched_exit_tp"))
        hooks.push_back({.program = "on_scheduler_exit", .meters = true});
    else if (request.kernel.function_hooks().ok())
        hooks.push_back({.program = "on_schedule_return", .meters = true});
    const bool wake_hook = !hooks.empty();
    hooks.push_back({.program = "on_switch", .meters = true});

    ASSIGN_OR_RETURN(BpfObject object, BpfObject::open<abi::offcpu_bpf>());
    object.set_constants(".rodata.settings",
                         abi::offcpu_settings{SYS_io_submit, SYS_io_uring_enter, wake_hook,
                                              request.settings.all_sleeps});
    ASSIGN_OR_RETURN(Probe probe,
                     Probe::start(std::move(object),
                                  Probe::limits_for(request.settings.stack_limit(), 32), hooks));
    return std::make_unique<OffCpuSource>(
        std::move(probe),
        std::vector<TableSpec>{{"offcpu", "offcpu", "ns", {"state", "syscall"}, true, true}},
        fmt::format("{}; {}",
                    request.settings.all_sleeps ? "every sleep" : "I/O and uninterruptible waits",
                    wake_hook ? "long ones always get a stack"
                              : "stacks are sampled before their length is known"));
}

}  // namespace iolens
