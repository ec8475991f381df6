/*
 * The contention tracepoints. For spinlocks they fire inside the locks of BPF's own hashes too, so
 * that path writes to arrays alone. The end runs with the lock held, and so does next to nothing:
 * the stack is taken at the begin, while the task would be spinning anyway.
 */
#pragma once

#include "sleeping.h"

/* A task, a softirq, an interrupt and an NMI can each be spinning. */
enum { MAX_SPINS = 4 };

struct spin {
    u64 lock; /* 0 while free */
    u64 started;
    u64 origin;
    u32 weight;
    u16 type;
    u16 tid; /* its low bits */
};

struct spins {
    struct spin spin[MAX_SPINS];
    /* The kernel will skip the end of a wait that begins inside on_end(). */
    volatile u32 ending;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct spins);
} spinning SEC(".maps");

/* Returns the slot for a new wait, or MAX_SPINS if it is part of one that has begun. */
__takes_pointers u64 choose_spin(const struct spins* here, u64 lock, u32 tid) {
    if (!here) return MAX_SPINS;
    u64 slot = 0;
    for (u32 i = 0; i < MAX_SPINS; i++) {
        const struct spin* spin = &here->spin[i];
        if (spin->lock == lock) return i; /* its end was missed */
        if (spin->tid == tid && spin->type != LOCK_SPIN && spin->lock + RWLOCK_QUEUE_OFFSET == lock)
            return MAX_SPINS;
        if (spin->started < here->spin[slot].started) slot = i;
    }
    return slot;
}

static __always_inline int begin_spin(void* ctx, u64 lock, u32 type) {
    struct spins* here = element(&spinning, 0);
    if (!here || here->ending || control.resting) return 0;
    u16 tid = bpf_get_current_pid_tgid();
    u64 slot = choose_spin(here, lock, tid);
    barrier_var(slot);
    if (slot >= MAX_SPINS) return 0;
    struct ticket ticket = {.series = {.op = type, .table = LOCK_WAITS}};
    maybe_capture_lock(ctx, &ticket, 1, lock, NULL,
                       (struct capture_request){.scratch_slot = AT_BEGIN, .under_spinlock = true});
    here->spin[slot] =
        (struct spin){lock, bpf_ktime_get_ns(), ticket.origin, ticket.weight, type, tid};
    return 0;
}

__takes_pointers int end_spin(struct spins* here, u64 lock) {
    for (u32 i = 0; here && i < MAX_SPINS; i++) {
        struct spin* spin = &here->spin[i];
        if (spin->lock != lock) continue;
        struct ticket ticket = {.series = {.op = spin->type, .table = LOCK_WAITS},
                                .origin = spin->origin,
                                .weight = spin->weight};
        if (spin->tid == (u16)bpf_get_current_pid_tgid())
            finish_operation(&ticket, time_between(spin->started, bpf_ktime_get_ns()), NULL);
        spin->lock = spin->started = 0;
        return true;
    }
    return false;
}

SEC("tp_btf/contention_begin")
int BPF_PROG(on_begin, void* lock, unsigned int flags) {
    return is_spinning(flags) ? begin_spin(ctx, (u64)lock, flags)
                              : begin_sleeping_wait((u64)lock, flags);
}

SEC("tp_btf/contention_end")
int BPF_PROG(on_end, void* lock, int result) {
    struct spins* here = element(&spinning, 0);
    if (!here) return 0;
    here->ending = true;
    if (!end_spin(here, (u64)lock)) end_sleeping_wait(ctx, (u64)lock, result != 0, AT_END);
    here->ending = false;
    return 0;
}
