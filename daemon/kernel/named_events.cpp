#include "daemon/kernel/named_events.h"

#include "daemon/kernel/counter_names.h"
#include "lib/arch/arch.h"
#include "lib/base/text.h"
#include "lib/profile/table_spec.h"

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

Status check_tracepoint(const std::string& event, const KernelFeatures& kernel) {
    const std::string category = event.substr(0, event.find(':') + 1);
    const std::string name = event.substr(category.size());
    if (category == ":" || name.empty())
        return error(Code::kInvalidArgument,
                     "a tracepoint is CATEGORY:NAME, as in block:block_getrq");
    if (category == "syscalls:" || name == "sys_enter" || name == "sys_exit")
        return error(Code::kInvalidArgument,
                     "a system call's tracepoint would slow down every system call: use "
                     "func:{}NAME, or "
                     "offcpu with --where syscall=NAME",
                     arch::kSyscallPrefix);
    if (!kernel.has_tracepoint(name)) {
        std::vector<std::string> known = kernel.tracepoints();
        if (std::ranges::count(known, name) == 0)
            return error(Code::kInvalidArgument,
                         "no such tracepoint in the kernel or its loaded modules{}",
                         suggest(name, known));
    }
    return {};
}

Status check_function(const std::string& event, const KernelFeatures& kernel) {
    const std::string name = event.substr(kFunctionPrefix.size());
    if (name.empty())
        return error(Code::kInvalidArgument, "a function's name is missing, as in func:vfs_read");
    if (!kernel.has_function(name)) {
        const std::vector<std::string> known = kernel.functions();
        if (!kernel.describes_modules())
            return error(Code::kInvalidArgument,
                         "no such function in the kernel proper{}; the compiler may have inlined "
                         "it, and one in a module takes Linux 5.11 and its BTF",
                         suggest(name, known));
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
    return kernel.function_hooks();
}

Status check_counter(const std::string& event, const KernelFeatures& kernel) {
    if (const Status status = encode_counter(event).status(); status.code() != Code::kNotFound)
        return status;

    std::vector<std::string> known = counter_names();
    std::ranges::copy(schema::events(), std::back_inserter(known));
    for (const std::string& tracepoint : kernel.tracepoints())
        known.push_back(tracepoint.substr(0, tracepoint.find('_')) + ":" + tracepoint);
    return error(
        Code::kInvalidArgument,
        "no such event{}; the events are {}, CATEGORY:TRACEPOINT, func:NAME and perf's counters",
        suggest(event, known), fmt::join(schema::events(), ", "));
}

}  // namespace

NamedEvent kind_of_event(const std::string& event) {
    if (event.starts_with(kFunctionPrefix)) return NamedEvent::kFunction;
    // Counters can have colons too, as in cycles:u.
    const Code counter = encode_counter(event).status().code();
    const bool is_counter = counter == Code::kOk || counter == Code::kInvalidArgument;
    return is_counter || event.find(':') == std::string::npos ? NamedEvent::kCounter
                                                              : NamedEvent::kTracepoint;
}

Status check_named_event(const std::string& event, const KernelFeatures& kernel) {
    const NamedEvent kind = kind_of_event(event);
    if (kind == NamedEvent::kFunction) return check_function(event, kernel);
    return kind == NamedEvent::kTracepoint ? check_tracepoint(event, kernel)
                                           : check_counter(event, kernel);
}

Status check_event_names(const std::vector<std::string>& events) {
    if (std::ranges::all_of(events, schema::is_event)) return {};
    ASSIGN_OR_RETURN(const KernelFeatures kernel, KernelFeatures::load(false));
    for (const std::string& event : events) {
        const Status status = schema::is_event(event) ? Status() : check_named_event(event, kernel);
        if (status.code() == Code::kInvalidArgument) return in_context(event, status);
    }
    return {};
}

}  // namespace iolens
