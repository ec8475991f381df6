#pragma once

#include "../arch/arch.h"

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_MEMALLOC 0x800
#define PF_KTHREAD 0x200000
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000

static __always_inline bool runs_user_code(struct task_struct* task) {
    return !(OF_TASK(task, flags) & (PF_KTHREAD | PF_IO_WORKER));
}

static __always_inline enum task_kind kind_of(struct task_struct* task) {
    if (OF_TASK(task, flags) & PF_IO_WORKER) return TASK_IO_WORKER;
    return OF_TASK(task, flags) & PF_KTHREAD ? TASK_KERNEL : TASK_USER;
}

/* An int in Linux 6.12, and a byte in 7.3. */
struct task_struct___byte {
    u8 on_cpu;
} __attribute__((preserve_access_index));

static __always_inline bool is_on_cpu(struct task_struct* task) {
    if (bpf_core_field_size(task->on_cpu) == 1) return ((struct task_struct___byte*)task)->on_cpu;
    return task->on_cpu;
}

/* Its name before Linux 5.14. */
struct task_struct___state {
    long state;
} __attribute__((preserve_access_index));

static __always_inline u32 read_state(struct task_struct* task, enum access access) {
    if (bpf_core_field_exists(task->__state)) return READ(access, task, __state);
    return READ(access, (struct task_struct___state*)task, state);
}

/* Of a hook's argument. */
static __always_inline u32 state_of(struct task_struct* task) {
    return read_state(task, TYPED);
}

/* sched_switch passes it from Linux 5.18. Before, a waker may have changed it already. */
static __always_inline u32 state_at_switch(u64* ctx, struct task_struct* from, bool is_passed) {
    return is_passed ? ctx[3] : state_of(from) & ~TASK_WAKING;
}

/*
 * From Linux 6.18, "sched/fair: Switch to task based throttle model", a quota stops each task as it
 * leaves the kernel. Before, it stops the whole queue.
 */
struct task_struct___throttled {
    bool throttled;
} __attribute__((preserve_access_index));

static __always_inline bool is_over_quota(struct task_struct* task) {
    struct task_struct___throttled* newer = (void*)task;
    if (bpf_core_field_exists(newer->throttled)) return newer->throttled;
    return bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
           task->se.cfs_rq->throttle_count;
}

/* For how long the task's queue has been stopped in all, where quotas stop queues. */
static __always_inline u64 time_over_quota(struct task_struct* task) {
    if (bpf_core_field_exists(struct task_struct___throttled, throttled) ||
        !bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time))
        return 0;
    return OF_TASK(task, se.cfs_rq, throttled_clock_pelt_time);
}

/* Since a task that is asleep last ran, without the time that was stolen from its CPU; or 0. */
static __always_inline u64 time_since_it_ran(struct task_struct* task) {
    if (!bpf_core_field_exists(task->se.cfs_rq) || !task->se.exec_start) return 0;
    return time_between(task->se.exec_start, task->se.cfs_rq->rq->clock_task);
}
