/*
 * Time blocked, until the task runs again. A sleep is timed from the switch, and its stack is taken
 * once the task is back and the length is known. Without a hook there, it is taken at the switch.
 */
#include "operation.h"

const volatile struct offcpu_settings settings SEC(".rodata.settings") = {};

enum { SWITCH_SCRATCH, WAKE_SCRATCH };

static __always_inline u64 context_switches(struct task_struct* task) {
    return task->nvcsw + task->nivcsw;
}

/* A task that entered the kernel by a fault or an interrupt has -1 here. */
static __always_inline u32 current_syscall(struct task_struct* task) {
    if (!runs_user_code(task)) return SYSCALL_KERNEL_THREAD;
    u64 number = ((struct pt_regs*)bpf_task_pt_regs(task))->orig_ax;
    return number < SYSCALL_FAULT ? number : SYSCALL_FAULT;
}

static __always_inline void begin_sleep(void* ctx, struct task_struct* task, u32 state) {
    /* Idle workers sleep uninterruptibly, but say that it is no load. */
    bool blocked = (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    u32 syscall = current_syscall(task);
    bool io =
        BPF_CORE_READ_BITFIELD(task, in_iowait) && (blocked || syscall != settings.io_uring_enter);
    if (!io && !blocked && syscall != settings.io_submit && !settings.all_sleeps) return;

    struct ticket ticket = {
        .series = {.detail = syscall,
                   .op = io        ? SLEEP_IO
                         : blocked ? SLEEP_UNINTERRUPTIBLE
                                   : SLEEP_INTERRUPTIBLE},
        .mark = context_switches(task),
    };
    if (!settings.wake_hook)
        maybe_capture(ctx, &ticket, 1, (struct capture_request){.scratch_slot = SWITCH_SCRATCH});
    start_operation(task, 0, &ticket);
}

/* A ticket is stale if the task has run since: its waking was missed, or it has exited. */
static __always_inline bool end_sleep(struct task_struct* task, struct ticket* ticket) {
    return redeem_ticket(task, 0, ticket) && ticket->mark == context_switches(task);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* from, struct task_struct* to,
             unsigned int state) {
    if (!preempted && state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE))
        begin_sleep(ctx, from, state);
    struct ticket ticket;
    if (!settings.wake_hook && end_sleep(to, &ticket))
        finish_operation(&ticket, time_between(ticket.started, bpf_ktime_get_ns()), NULL);
    return 0;
}

static __always_inline int wake(void* ctx) {
    struct ticket ticket;
    if (end_sleep(bpf_get_current_task_btf(), &ticket))
        finish_wait(ctx, &ticket, time_between(ticket.started, bpf_ktime_get_ns()), WAKE_SCRATCH);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_scheduler_exit) {
    return wake(ctx);
}

SEC("fexit/schedule")
int BPF_PROG(on_schedule_return) {
    return wake(ctx);
}
