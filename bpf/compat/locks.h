#pragma once

#include "../arch/arch.h"

static __always_inline bool is_spinning(u32 flags) {
    return (flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN;
}

static __always_inline bool has_owner(u32 type) {
    return type == LOCK_MUTEX || type == LOCK_FOR_READ || type == LOCK_FOR_WRITE;
}

#define LOCK_OWNER_FLAGS 7ul
#define MUTEX_FLAG_WAITERS 1
#define RWSEM_READER_OWNED 1
#define RWSEM_FLAG_WAITERS 2

struct lock_state {
    struct task_struct* owner; /* NULL while it is free, or readers have it */
    bool has_readers;
    bool has_waiters; /* asleep or spinning */
};

/* Of a mutex or rwsem, which may be changing hands. PREEMPT_RT has neither as they are here. */
static __always_inline struct lock_state read_lock_state(u64 lock, u32 type) {
    struct mutex* mutex = (void*)lock;
    struct rw_semaphore* rwsem = (void*)lock;
    if (!bpf_core_field_exists(mutex->osq) || !bpf_core_field_exists(rwsem->osq))
        return (struct lock_state){};
    if (type == LOCK_MUTEX) {
        u64 owner = BPF_CORE_READ(mutex, owner.counter);
        return (struct lock_state){
            (void*)(owner & ~LOCK_OWNER_FLAGS), false,
            owner & MUTEX_FLAG_WAITERS || BPF_CORE_READ(mutex, osq.tail.counter)};
    }
    u64 owner = BPF_CORE_READ(rwsem, owner.counter);
    bool readers = owner & RWSEM_READER_OWNED;
    return (struct lock_state){readers ? NULL : (void*)(owner & ~LOCK_OWNER_FLAGS), readers,
                               BPF_CORE_READ(rwsem, count.counter) & RWSEM_FLAG_WAITERS ||
                                   BPF_CORE_READ(rwsem, osq.tail.counter)};
}

/* Of a lock of any type that a thread was last seen to wait for. */
static __always_inline struct lock_state read_awaited_lock(u64 lock, u32 type) {
    return has_owner(type) ? read_lock_state(lock, type) : (struct lock_state){.has_waiters = true};
}
