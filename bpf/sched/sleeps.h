/* What a sleep is, from what is known without a stack. */
#pragma once

#include "thread.h"

enum { FUTEX_WAIT = 0, FUTEX_LOCK_PI = 6, FUTEX_LOCK_PI2 = 13, FUTEX_COMMAND_MASK = 0x7f };
#define FUTEX_WAITERS 0x80000000
#define PID_MAX_LIMIT 0x400000

/*
 * A contended mutex is 2, or the waiters bit and an owner if it is robust or musl's. Condition
 * variables, semaphores and joins use FUTEX_WAIT_BITSET, or other values, such as the -1 of QEMU's
 * events.
 */
static __always_inline enum futex_kind futex_kind(u32 operation, u32 value) {
    u32 command = operation & FUTEX_COMMAND_MASK;
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) return FUTEX_PI_MUTEX;
    bool is_owner = value - FUTEX_WAITERS < PID_MAX_LIMIT;
    return command == FUTEX_WAIT && (value == 2 || is_owner) ? FUTEX_MUTEX : FUTEX_OTHER;
}

enum {
    PROC_MAGIC = 0x9fa0,
    SYSFS_MAGIC = 0x62656572,
    DEBUGFS_MAGIC = 0x64626720,
    TRACEFS_MAGIC = 0x74726163,
};

/* Some of the kernel's own files, such as /proc/kmsg, are streams of events. */
__noinline int holds_stored_data(u64 file) {
    struct inode* inode = BPF_CORE_READ((struct file*)file, f_inode);
    u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    if (type != S_IFREG && type != S_IFDIR) return type == S_IFBLK;
    u32 magic = BPF_CORE_READ(inode, i_sb, s_magic);
    return magic != PROC_MAGIC && magic != SYSFS_MAGIC && magic != DEBUGFS_MAGIC &&
           magic != TRACEFS_MAGIC;
}

/* A thread that reaps for others has done no I/O itself, and one that polls gives a timeout. */
static __always_inline bool awaits_own_io(struct task_struct* task, const struct syscall* call) {
    return !call->argument[4] && bpf_core_field_exists(task->ioac.read_bytes) &&
           task->ioac.read_bytes + task->ioac.write_bytes;
}

/* Its call_class and call_flags. */
static __always_inline u32 traits_of(const struct syscall* call) {
    if (!call->native) return CALL_IDLES;
    u64 number = call->number;
    if (number >= MAX_SYSCALLS) return CALL_BLOCKS;
    barrier_var(number);
    return settings.calls[number % MAX_SYSCALLS];
}

static __always_inline enum call_class class_of(const struct syscall* call) {
    return traits_of(call) & CALL_CLASS_MASK;
}

/* A thread that keeps going back to one pipe or socket has it looked at once a millisecond. */
static __always_inline bool reads_stored_data(struct thread* thread, struct task_struct* task,
                                              const struct syscall* call) {
    u32 tick = thread->since >> 20;
    if (thread->sleep.syscall == call->number && thread->sleep.state == IDLE &&
        thread->argument == call->argument[0] && thread->looked_at == tick)
        return false;
    thread->looked_at = tick;
    return holds_stored_data((u64)file_of(task, call->argument[0]));
}

static __always_inline bool is_blocked_in(struct thread* thread, struct task_struct* task,
                                          const struct syscall* call, enum call_class class) {
    if (class == CALL_READS) return reads_stored_data(thread, task, call);
    if (class == CALL_FUTEX) return futex_kind(call->argument[1], call->argument[2]) != FUTEX_OTHER;
    if (class == CALL_REAPS) return awaits_own_io(task, call);
    return class != CALL_IDLES && class != CALL_URING;
}

/* Idle workers sleep uninterruptibly, but say that it is no load. */
static __always_inline bool is_load(u32 task_state) {
    return (task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* By the v1 freezer, or the v2 one. */
static __always_inline bool is_frozen(struct task_struct* task, u32 task_state) {
    return task_state & TASK_FROZEN || BPF_CORE_READ_BITFIELD(task, frozen);
}

/* Fills in `sleep` and `argument`. */
static __always_inline void classify_sleep(struct thread* thread, struct task_struct* task,
                                           u32 task_state) {
    bool loads = is_load(task_state);
    bool stopped = !(task_state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_PARKED));
    bool io = BPF_CORE_READ_BITFIELD(task, in_iowait);
    bool blocked = loads || stopped;
    enum call_class class = CALL_IDLES;
    struct sleep sleep = {.syscall = SYSCALL_KERNEL_THREAD, .kind = NO_SLEEP, .futex = NO_FUTEX};
    if (runs_user_code(task)) {
        struct syscall call = syscall_of(task);
        class = class_of(&call);
        sleep.syscall = call.number < SYSCALL_NONE ? call.number : SYSCALL_FAULT;
        if (settings.wants_futexes && class == CALL_FUTEX && !blocked) {
            enum futex_kind kind = futex_kind(call.argument[1], call.argument[2]);
            if (kind != FUTEX_OTHER || settings.all_sleeps) sleep.futex = kind;
        }
        if (settings.wants_wall && !blocked)
            blocked =
                BPF_CORE_READ_BITFIELD(task, frozen) || is_blocked_in(thread, task, &call, class);
        thread->argument = call.argument[0];
    }
    io &= loads || class != CALL_URING;
    sleep.state = blocked || io ? BLOCKED : IDLE;
    if (settings.wants_sleeps && task_state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE) &&
        (io || loads || class == CALL_SUBMITS || settings.all_sleeps))
        sleep.kind = io ? SLEEP_IO : loads ? SLEEP_UNINTERRUPTIBLE : SLEEP_INTERRUPTIBLE;
    thread->sleep = sleep;
    thread->frozen = sleep.state == BLOCKED && is_frozen(task, task_state);
}

static __always_inline bool is_wanted(struct sleep sleep) {
    return settings.wants_wall || sleep.kind != NO_SLEEP || sleep.futex != NO_FUTEX;
}

static __always_inline struct series wall_series(struct sleep sleep, enum wall_part part) {
    return (struct series){part, sleep.syscall, sleep.state, WALL};
}

static __always_inline struct series offcpu_series(struct sleep sleep) {
    return (struct series){0, sleep.syscall, sleep.kind, SLEEPS};
}

/* There is no end to futexes' addresses, so only samples have them. */
static __always_inline struct series futex_series(struct sleep sleep, u64 address) {
    return (struct series){address, 0, sleep.futex, FUTEX_WAITS};
}

/* One sample serves all the tables. Each kind of sleep has a budget of its own. */
static __always_inline u32 weigh_sleep(struct thread* thread, struct task_struct* task, u64 size) {
    if (thread->showing == SHOWN) return 1;
    if (!is_wanted(thread->sleep)) return 0;
    return spend_budget_of(recorded_tree_of(task), mix(0, *(u32*)&thread->sleep), size);
}

/*
 * Gives the record to a thread that had none, or whose switches have been missed. Its time counts
 * from its start or, if that was later, from when the hooks began to watch.
 */
static __always_inline struct thread* adopt_thread(struct task_struct* task, struct thread* thread,
                                                   bool on_cpu, u64 now) {
    u64 key = key_of_thread(task);
    u64 from = task->start_time > watching_since() ? task->start_time : watching_since();
    if (thread && time_of_mark(thread->mark) > from) from = time_of_mark(thread->mark);
    if (!thread && !(thread = element(&threads, reserve_thread(key, now)))) return NULL;
    /* It has run since, so it was missed for want of room, or has a new id from exec. */
    bool asleep = !on_cpu && state_of(task);
    u64 ran_until = now - time_since_it_ran(task);
    if (asleep && ran_until > from) from = ran_until;
    if (!asleep && task->nvcsw > on_cpu) from = now;

    thread->since = asleep ? ran_until : from;
    thread->woken_at = thread->origin = thread->weight = thread->showing = thread->sample_due = 0;
    if (asleep) classify_sleep(thread, task, state_of(task));
    watch_quota(thread, task);
    thread->mark = time_of_mark(from) | (on_cpu ? ON_CPU : asleep ? ASLEEP : QUEUED);
    order_accesses();
    thread->key = key;
    return thread;
}

static __always_inline struct thread* thread_of(struct task_struct* task, bool on_cpu, u64 now) {
    struct thread* thread = find_thread(task);
    if (thread && thread->mark >= watching_since()) return thread;
    return adopt_thread(task, thread, on_cpu, now);
}
