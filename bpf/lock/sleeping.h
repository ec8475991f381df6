/* Locks that sleep. The stack is taken at the end, so that a long wait always gets one. */
#pragma once

#include "holders.h"

struct sleeping_wait {
    u64 lock;
    u64 started;
    u32 flags; /* of its latest begin */
    u32 padding;
    char holder[COMM_SIZE];
};

/*
 * By thread. A hash is safe here: these hooks can run under the lock's own wait_lock, but never
 * under one of the hash's.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SIZED_AT_LOAD);
    __type(key, u32);
    __type(value, struct sleeping_wait);
} waits SEC(".maps");

static __always_inline u32 type_of(u32 flags) {
    return flags & LOCK_MUTEX ? LOCK_MUTEX : flags;
}

static __always_inline bool has_owner(u32 type) {
    return type == LOCK_MUTEX || type == LOCK_READ || type == LOCK_WRITE;
}

static __always_inline int begin_sleeping_wait(u64 lock, u32 flags) {
    u32 tid = bpf_get_current_pid_tgid();
    u64 now = bpf_ktime_get_ns();
    struct sleeping_wait fresh = {.lock = lock, .started = now, .flags = flags};
    if (has_owner(type_of(flags))) {
        struct lock_state state = read_lock_state(lock, type_of(flags));
        struct task_struct* owner = state.owner;
        if (owner) {
            mark_holder(owner, lock, type_of(flags), now);
            BPF_CORE_READ_STR_INTO(&fresh.holder, owner, comm);
        } else if (state.has_readers) {
            __builtin_memcpy(fresh.holder, "[readers]", sizeof "[readers]");
        }
    }
    /* A mutex's waiter spins and sleeps in turns, and each turn is a begin. */
    struct sleeping_wait* wait = flags & LOCK_MUTEX ? bpf_map_lookup_elem(&waits, &tid) : NULL;
    if (wait && wait->lock == lock && wait->flags != flags) {
        wait->flags = flags;
        if (!wait->holder[0]) __builtin_memcpy(wait->holder, fresh.holder, COMM_SIZE);
    } else if (bpf_map_update_elem(&waits, &tid, &fresh, BPF_ANY) != 0) {
        note_loss(LOCK_WAITS, LOSS_UNTRACKED);
    }
    return 0;
}

static __always_inline int end_sleeping_wait(void* ctx, u64 lock, bool failed,
                                             enum lock_program program) {
    u32 tid = bpf_get_current_pid_tgid();
    struct sleeping_wait* wait = bpf_map_lookup_elem(&waits, &tid);
    if (!wait || wait->lock != lock) return 0;
    u64 now = bpf_ktime_get_ns();
    u64 time = time_between(wait->started, now);
    u32 type = type_of(wait->flags);
    struct ticket ticket = {.series = {.detail = program, .op = type, .table = LOCK_WAITS},
                            .failed = failed};
    maybe_capture_lock(ctx, &ticket, size_of_wait(time), lock, wait->holder,
                       (struct capture_request){.scratch_slot = program});
    finish_operation(&ticket, time, NULL);
    /* Those further back in the queue now wait for this task. */
    if (!failed && (type == LOCK_MUTEX || type == LOCK_WRITE))
        mark_holder((void*)bpf_get_current_task(), lock, type, now);
    bpf_map_delete_elem(&waits, &tid);
    return 0;
}
