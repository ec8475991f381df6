/*
 * What the holder of a mutex or write-held rwsem does while others wait. Waiters mark it; a timer
 * then samples it while it runs, and the scheduler hook times it while it does not. Nothing says
 * when a lock is released, so a mark is checked against the lock at each use.
 */
#pragma once

#include "identity.h"

/* Call it with a task that may be anywhere, even gone. */
static __always_inline void mark_holder(struct task_struct* task, u64 lock, u32 type, u64 now) {
    if (control.resting) return;
    u32 tid = BPF_CORE_READ(task, pid);
    u64 switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
    struct holder* holder = holder_slot(tid);
    if (!holder) return;
    if (holder->tid == tid && holder->lock == lock && holder->switches == switches) return;
    *holder = (struct holder){lock,
                              now,
                              now,
                              switches,
                              tid,
                              type == LOCK_MUTEX ? LOCK_MUTEX : LOCK_FOR_READ | LOCK_FOR_WRITE,
                              read_state(task, PROBED) ? HOLDER_BLOCKED : HOLDER_PREEMPTED};
}

/* Whether that thread holds that lock, and somebody waits for it. */
static __always_inline bool is_still_true(const struct holder* holder) {
    if (!holder->tid || holder->since < control.attached_at) return false;
    struct lock_state lock = read_lock_state(holder->lock, holder->type);
    struct task_struct* owner = lock.owner;
    return lock.has_waiters && (u32)BPF_CORE_READ(owner, pid) == holder->tid;
}

/* A lock can be taken without a wait, and so unseen, while its waiters sleep or are waking. */
static __always_inline void mark_missed_holder(struct task_struct* owner, u64 lock, u32 type) {
    struct holder* holder = holder_slot(BPF_CORE_READ(owner, pid));
    if (owner && holder && !is_still_true(holder))
        mark_holder(owner, lock, type, bpf_ktime_get_ns());
}

static __always_inline struct holder* find_holder(struct task_struct* task) {
    struct holder* holder = holder_slot(OF_TASK(task, pid));
    if (!holder || holder->tid != (u32)OF_TASK(task, pid)) return NULL;
    if (is_still_true(holder)) return holder;
    holder->tid = 0;
    return NULL;
}

static __always_inline struct ticket time_away(const struct holder* holder) {
    return (struct ticket){
        .series = {.detail = holder->state, .op = holder->type, .table = LOCK_HOLDERS},
        .started = holder->since};
}

/* A follower: see news.h. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* from, struct task_struct* to) {
    struct holder* holder = find_holder(from);
    if (holder && control.resting) {
        holder->tid = 0;
    } else if (holder) {
        holder->since = holder->booked_until = bpf_ktime_get_ns();
        holder->switches = from->nvcsw + from->nivcsw;
        holder->state = preempted || !state_of(from) ? HOLDER_PREEMPTED : HOLDER_BLOCKED;
    }
    struct waiter* waiter = find_waiter(from->pid);
    u32 type = waiter ? waiter->type : 0;
    if (waiter && has_owner(type))
        mark_missed_holder(read_lock_state(waiter->lock, type).owner, waiter->lock, type);
    holder = find_holder(to);
    if (holder && holder->booked_until) {
        struct ticket away = time_away(holder);
        u64 earlier = claim_end(&holder->booked_until, away.started);
        u64 time = time_between(away.started, bpf_ktime_get_ns());
        maybe_capture_lock(ctx, &away, size_of_ended_wait(time, earlier), holder->lock, NULL,
                           (struct capture_request){.scratch_slot = AT_SWITCH, .other = to});
        if (away.weight) add_ended_wait(&away, time, earlier);
    }
    return pass_switch_on(ctx, FOLLOW_SUBMITTERS, preempted, from, to);
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data* ctx) {
    struct holder* holder = find_holder(current_task());
    if (!holder || control.resting) return 0;
    struct ticket running = {
        .series = {.detail = HOLDER_RUNNING, .op = holder->type, .table = LOCK_HOLDERS}};
    maybe_capture_lock(ctx, &running, 1, holder->lock, NULL,
                       (struct capture_request){.scratch_slot = AT_TICK, .interrupted = true});
    if (running.weight) add_sample(&running, ctx->sample_period);
    return 0;
}
