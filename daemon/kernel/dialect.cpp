#include "daemon/kernel/dialect.h"

#include <sys/resource.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "lib/arch/arch.h"
#include "lib/base/unique_fd.h"

namespace iolens {
namespace {

bool loads(std::span<const bpf_insn> program) {
    return static_cast<bool>(
        UniqueFd(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "iolens_try", "Dual MIT/GPL",
                               program.data(), program.size(), nullptr)));
}

/// The last that the basic build needs, from Linux 5.10.
bool has_inner_maps_of_any_size() {
    const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_INNER_MAP};
    const UniqueFd map(bpf_map_create(BPF_MAP_TYPE_ARRAY, "iolens_try", 4, 4, 1, &options));
    return map || errno != EINVAL;
}

/// These came after the typed current task, and with pointer arguments.
bool has_atomics() {
    const bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV},
        {.code = BPF_STX | BPF_DW | BPF_MEM, .dst_reg = BPF_REG_10, .off = -8},
        {.code = BPF_STX | BPF_DW | BPF_ATOMIC,
         .dst_reg = BPF_REG_10,
         .off = -8,
         .imm = BPF_CMPXCHG},
        {.code = BPF_JMP | BPF_EXIT}};
    return loads(program);
}

/// From a program that has functions, which not every processor's JIT could do at first.
bool has_tail_calls() {
    const UniqueFd programs(
        bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "iolens_try", 4, 4, 1, nullptr));
    const bpf_insn program[] = {{.code = BPF_LD | BPF_DW,
                                 .dst_reg = BPF_REG_2,
                                 .src_reg = BPF_PSEUDO_MAP_FD,
                                 .imm = programs.get()},
                                {},
                                {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3},
                                {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
                                {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1},
                                {.code = BPF_JMP | BPF_EXIT},
                                {.code = BPF_ALU64 | BPF_MOV},
                                {.code = BPF_JMP | BPF_EXIT}};
    return loads(program);
}

/// Maps count as locked memory until Linux 5.11, which also brought this helper. libbpf has tried
/// to lift the limit by now.
Status check_locked_memory() {
    constexpr rlim_t kLeast = 256 << 20;
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur >= kLeast ||
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_SOCKET_FILTER, BPF_FUNC_ktime_get_coarse_ns,
                                nullptr) > 0)
        return {};
    return error(Code::kFailedPrecondition,
                 "this kernel counts BPF maps as locked memory: lift that limit (ulimit -l "
                 "unlimited), or give iolensd CAP_SYS_RESOURCE");
}

}  // namespace

StatusOr<Dialect> best_dialect() {
    if (has_atomics() && (arch::kHasBasicBpf || has_tail_calls())) return Dialect::kFull;
    if (errno == EPERM || errno == EACCES || errno == ENOSYS)
        return errno_error(
            "this kernel refuses every BPF program (as Linux 5.10 does when ulimit -l is used up)");
    if (!arch::kHasBasicBpf || !has_inner_maps_of_any_size())
        return error(Code::kFailedPrecondition,
                     "this kernel is too old: iolensd needs the BPF features of Linux {} or later",
                     arch::kOldestLinux);
    RETURN_IF_ERROR(check_locked_memory());
    return Dialect::kBasic;
}

}  // namespace iolens
