/* Locks that sleep. The stack is taken at the end, so that a long wait always gets one. */
#pragma once

#include "../ticket.h"
#include "holders.h"

/* A ticket on the waiting task. */
struct sleeping_wait {
    u64 booked_until;
    u32 unused;
    u16 flags; /* of its latest begin */
    u16 table;
    u64 started;
    u64 lock;
    char holder[COMM_SIZE];
};

_Static_assert(sizeof(struct sleeping_wait) == sizeof(struct ticket), "a wait is a ticket");

static __always_inline struct sleeping_wait* find_wait(const void* task, u64 lock) {
    struct sleeping_wait* wait = (void*)find_ticket(task, 0);
    return wait && wait->lock == lock ? wait : NULL;
}

static __always_inline u32 type_of(u32 flags) {
    return flags & LOCK_MUTEX ? LOCK_MUTEX : flags;
}

/* A lock that is changing hands leaves the name as it was. */
static __always_inline void name_holder(struct sleeping_wait* wait, struct lock_state state) {
    struct task_struct* owner = state.owner;
    char name[COMM_SIZE] = {};
    if (owner)
        BPF_CORE_READ_STR_INTO(&name, owner, comm);
    else if (state.has_readers)
        __builtin_memcpy(name, "[readers]", sizeof "[readers]");
    if (name[0]) __builtin_memcpy(wait->holder, name, COMM_SIZE);
}

static __always_inline int begin_sleeping_wait(u64 lock, u32 flags) {
    void* task = (void*)bpf_get_current_task();
    u64 now = bpf_ktime_get_ns();
    struct sleeping_wait fresh = {
        .booked_until = now, .flags = flags, .table = LOCK_WAITS, .started = now, .lock = lock};
    if (has_owner(type_of(flags))) {
        struct lock_state state = read_lock_state(lock, type_of(flags));
        if (state.owner) mark_holder(state.owner, lock, type_of(flags), now);
        name_holder(&fresh, state);
    }
    u32 tid = bpf_get_current_pid_tgid();
    struct waiter* waiter = waiter_slot(tid);
    if (waiter && !control.resting) *waiter = (struct waiter){lock, tid, type_of(flags)};
    /* A mutex's waiter spins and sleeps in turns, and each turn is a begin. */
    struct sleeping_wait* wait = flags & LOCK_MUTEX ? find_wait(task, lock) : NULL;
    if (wait && wait->flags != flags) {
        wait->flags = flags;
        if (!wait->holder[0]) __builtin_memcpy(wait->holder, fresh.holder, COMM_SIZE);
    } else if (control.resting) {
        cancel_ticket(task, 0);
    } else if (!issue_ticket(task, 0, (void*)&fresh)) {
        note_loss(LOCK_WAITS, LOSS_UNTRACKED);
    }
    return 0;
}

static __always_inline int end_sleeping_wait(void* ctx, u64 lock, bool failed,
                                             enum lock_program program) {
    void* task = (void*)bpf_get_current_task();
    struct waiter* waiter = find_waiter(bpf_get_current_pid_tgid());
    if (waiter && waiter->lock == lock) waiter->tid = 0;
    struct sleeping_wait* wait = find_wait(task, lock);
    if (!wait) return 0;
    u64 earlier = claim_end(&wait->booked_until, wait->started);
    u64 now = bpf_ktime_get_ns();
    u64 time = time_between(wait->started, now);
    u32 type = type_of(wait->flags);
    struct ticket ticket = {.series = {.detail = program, .op = type, .table = LOCK_WAITS},
                            .started = wait->started,
                            .failed = failed};
    maybe_capture_lock(ctx, &ticket, size_of_ended_wait(time, earlier), lock, wait->holder,
                       (struct capture_request){.scratch_slot = program});
    finish_wait(&ticket, time, earlier, NULL);
    /* Those further back in the queue now wait for this task. */
    if (!failed && (type == LOCK_MUTEX || type == LOCK_FOR_WRITE))
        mark_holder(task, lock, type, now);
    cancel_ticket(task, 0);
    return 0;
}
