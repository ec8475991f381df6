/*
 * Time blocked, and waits for user-space locks, until the task runs again. A sleep is timed from
 * the switch, and its stack is taken once the task is back and the length is known. Without a hook
 * there, it is taken at the switch.
 */
#include "operation.h"

const volatile struct offcpu_settings settings SEC(".rodata.settings") = {};

enum { SWITCH_SCRATCH, WAKE_SCRATCH };

static __always_inline u64 context_switches(struct task_struct* task) {
    return task->nvcsw + task->nivcsw;
}

static __always_inline u32 current_syscall(struct task_struct* task) {
    if (!runs_user_code(task)) return SYSCALL_KERNEL_THREAD;
    u64 number = syscall_of(task).number;
    return number < SYSCALL_FAULT ? number : SYSCALL_FAULT;
}

static __always_inline void start_sleep(void* ctx, struct task_struct* task, struct series series) {
    struct ticket ticket = {.series = series, .mark = context_switches(task)};
    ticket.series.subject = 0;
    if (!settings.wake_hook)
        maybe_capture(ctx, &ticket, 1, (struct capture_request){.scratch_slot = SWITCH_SCRATCH});
    ticket.series = series;
    start_operation(task, series.table, &ticket);
}

enum { FUTEX_WAIT = 0, FUTEX_LOCK_PI = 6, FUTEX_LOCK_PI2 = 13, FUTEX_COMMAND_MASK = 0x7f };
#define FUTEX_WAITERS 0x80000000

/*
 * A contended mutex is 2, or has the waiters bit if it is robust or musl's. Condition variables,
 * semaphores and joins use FUTEX_WAIT_BITSET, or other values.
 */
static __always_inline enum futex_kind futex_kind(u32 operation, u32 value) {
    u32 command = operation & FUTEX_COMMAND_MASK;
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) return FUTEX_PI_MUTEX;
    return command == FUTEX_WAIT && (value == 2 || value & FUTEX_WAITERS) ? FUTEX_MUTEX
                                                                          : FUTEX_OTHER;
}

static __always_inline void begin_futex_wait(void* ctx, struct task_struct* task) {
    struct syscall call = syscall_of(task);
    enum futex_kind kind = futex_kind(call.argument[1], call.argument[2]);
    if (kind != FUTEX_OTHER || settings.all_sleeps)
        start_sleep(ctx, task,
                    (struct series){.subject = call.argument[0], .op = kind, .table = FUTEX_WAITS});
}

static __always_inline void begin_sleep(void* ctx, struct task_struct* task, u32 state) {
    /* Idle workers sleep uninterruptibly, but say that it is no load. */
    bool blocked = (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    u32 syscall = current_syscall(task);
    if (settings.wants_futexes && syscall == settings.futex && !blocked)
        begin_futex_wait(ctx, task);
    if (!settings.wants_sleeps) return;
    bool io =
        BPF_CORE_READ_BITFIELD(task, in_iowait) && (blocked || syscall != settings.io_uring_enter);
    if (!io && !blocked && syscall != settings.io_submit && !settings.all_sleeps) return;
    enum sleep_state kind = io ? SLEEP_IO : blocked ? SLEEP_UNINTERRUPTIBLE : SLEEP_INTERRUPTIBLE;
    start_sleep(ctx, task, (struct series){.detail = syscall, .op = kind, .table = SLEEPS});
}

static __always_inline void end_sleep(void* ctx, struct task_struct* task, enum sleep_table table) {
    struct ticket ticket;
    /* A ticket is stale if the task has run since: its waking was missed, or it has exited. */
    if (!redeem_ticket(task, table, &ticket) || ticket.mark != context_switches(task)) return;
    u64 time = time_between(ticket.started, bpf_ktime_get_ns());

    /* There is no end to futexes' addresses, so only samples have them. */
    u64 address = ticket.series.subject;
    ticket.series.subject = 0;
    if (settings.wake_hook)
        maybe_capture(ctx, &ticket, size_of_wait(time),
                      (struct capture_request){.scratch_slot = WAKE_SCRATCH});
    struct meter* meter = find_meter(&ticket.series, NULL);
    if (meter) meter_value(meter, time);
    ticket.series.subject = address;
    if (ticket.weight) add_sample(&ticket, time);
}

static __always_inline int wake(void* ctx, struct task_struct* task) {
    if (settings.wants_sleeps) end_sleep(ctx, task, SLEEPS);
    if (settings.wants_futexes) end_sleep(ctx, task, FUTEX_WAITS);
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* from, struct task_struct* to,
             unsigned int state) {
    if (!preempted && !control.resting && state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE))
        begin_sleep(ctx, from, state);
    return settings.wake_hook ? 0 : wake(ctx, to);
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_scheduler_exit) {
    return wake(ctx, bpf_get_current_task_btf());
}

SEC("fexit/schedule")
int BPF_PROG(on_schedule_return) {
    return wake(ctx, bpf_get_current_task_btf());
}
