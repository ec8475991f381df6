// Tracepoints and kernel functions that the user names.
#include <algorithm>

#include "daemon/collect/skeletons.h"
#include "daemon/collect/source.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

/// Our hooks call these, or take locks that these may be called under.
bool is_unsafe_to_hook(std::string_view function) {
    constexpr std::string_view kPrefixes[] = {"bpf_",
                                              "htab_",
                                              "pcpu_freelist",
                                              "raw_spin",
                                              "raw_read",
                                              "raw_write",
                                              "raw_res_spin",
                                              "queued_",
                                              "native_queued",
                                              "pv_queued",
                                              "pv_wait",
                                              "pv_kick",
                                              "kvm_wait",
                                              "kvm_kick",
                                              "resilient_queued",
                                              "irq_work_",
                                              "rcu_",
                                              "srcu_",
                                              "migrate_disable",
                                              "migrate_enable",
                                              "preempt_count",
                                              "ktime_get_mono_fast",
                                              "nmi_",
                                              "exc_",
                                              "unwind_",
                                              "orc_",
                                              "perf_callchain",
                                              "get_perf_callchain"};
    function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
    return std::ranges::any_of(
        kPrefixes, [&](std::string_view prefix) { return function.starts_with(prefix); });
}

class TracepointSource : public Source {
  public:
    TracepointSource(Probe probe, const std::string& event, Link link)
        : Source(std::move(probe), {{event, event, "events", {}, true}},
                 "every hit counted; stacks on a budget"),
          link_(std::move(link)) {}

  private:
    Link link_;
};

}  // namespace

Status check_tracepoint(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string category = event.substr(0, event.find(':') + 1);
    const std::string name = event.substr(category.size());
    if (category == ":" || name.empty())
        return error(Code::kInvalidArgument,
                     "a tracepoint is CATEGORY:NAME, as in block:block_getrq");
    if (category == "syscalls:" || name == "sys_enter" || name == "sys_exit")
        return error(Code::kInvalidArgument,
                     "a system call's tracepoint would slow down every system call: use "
                     "func:__x64_sys_NAME, or "
                     "offcpu with --where syscall=NAME");
    if (!request.kernel.has_tracepoint(name)) {
        std::vector<std::string> known = request.kernel.tracepoints();
        if (std::ranges::count(known, name) == 0)
            return error(Code::kInvalidArgument,
                         "no such tracepoint in the kernel or its loaded modules{}",
                         suggest(name, known));
    }
    return {};
}

StartedSource start_tracepoint(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string name = event.substr(event.find(':') + 1);
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::tracepoint_bpf>());
    ASSIGN_OR_RETURN(
        Probe probe,
        Probe::start(std::move(object), Probe::limits_for(2 * request.settings.stack_rate, 1),
                     {{.program = "on_hit", .meters = true, .on_demand = true}}));
    probe.control().under_bpf_locks =
        std::ranges::any_of(std::array{"conten", "lock_", "ipi_", "irq_", "preempt_"},
                            [&](const char* prefix) { return name.starts_with(prefix); });
    ASSIGN_OR_RETURN(Link link, probe.object().attach_to_tracepoint("on_hit", name));
    return std::make_unique<TracepointSource>(std::move(probe), event, std::move(link));
}

Status check_function(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string name = event.substr(kFunctionPrefix.size());
    if (name.empty())
        return error(Code::kInvalidArgument, "a function's name is missing, as in func:vfs_read");
    if (!request.kernel.has_function(name)) {
        const std::vector<std::string> known = request.kernel.functions();
        if (std::ranges::count(known, name) == 0)
            return error(Code::kInvalidArgument,
                         "no such function in the kernel or its loaded modules{}; if it is in the "
                         "source, the "
                         "compiler has inlined it or changed its arguments, so hook its caller",
                         suggest(name, known));
    }
    if (is_unsafe_to_hook(name))
        return error(
            Code::kInvalidArgument,
            "unsafe to hook: the hook itself depends on that function, and could deadlock");
    return request.kernel.function_hooks();
}

StartedSource start_function(const SourceRequest& request) {
    const std::string& event = request.event();
    const std::string name = event.substr(kFunctionPrefix.size());
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::function_bpf>());
    for (const char* program : {"on_entry", "on_exit"})
        RETURN_IF_ERROR(object.set_function(program, name));
    StatusOr<Probe> probe = Probe::start(
        std::move(object), Probe::limits_for(2 * request.settings.stack_rate, 1),
        {{.program = "on_exit", .meters = true}, {.program = "on_entry", .meters = true}});
    RETURN_IF_ERROR(in_context("the kernel cannot trace that function", probe.status()));
    return std::make_unique<Source>(*std::move(probe), std::vector{table_named(event)},
                                    "every call timed; stacks on a budget");
}

}  // namespace iolens
