/* Before a drain: books the waits that go on, and the time that their holders are away. */
#pragma once

#include "sleeping.h"

static __always_inline void book_lock(void* ctx, struct task_struct* task, struct ticket* ticket,
                                      u64 lock, const char* holder, u64 time) {
    capture_lock(
        ctx, ticket, lock, holder,
        (struct capture_request){.scratch_slot = AT_PASS, .other = task, .unbudgeted = true});
    add_ongoing_wait(ticket, time);
}

static __always_inline void visit_waiter(void* ctx, struct task_struct* task, u64 now) {
    struct sleeping_wait* found = (void*)find_ticket((void*)address_of(task), 0);
    if (!found || !state_of(task)) return;
    order_accesses();
    struct sleeping_wait wait = *found;
    if (time_between(wait.started, now) < LEAST_ONGOING_NS) return;
    u32 type = type_of(wait.flags);
    /* A wait whose end was missed leaves its ticket behind. */
    struct waiter* waiter = waiter_slot(task->pid);
    if (!waiter || !waiter->tid) return;
    struct lock_state lock = read_awaited_lock(wait.lock, type);
    if (!lock.has_waiters) return;
    u64 time = claim_ongoing(&found->booked_until, wait.booked_until, now);
    if (!time) return;
    /* A long wait is for whoever has the lock now, who may not be the first. */
    if ((u64)lock.owner == address_of(task)) lock.owner = NULL; /* handed over, but not yet woken */
    name_holder(&wait, lock);
    if (found->started == wait.started) __builtin_memcpy(found->holder, wait.holder, COMM_SIZE);
    mark_missed_holder(lock.owner, wait.lock, type);
    struct ticket ticket = {.series = {.detail = AT_PASS, .op = type, .table = LOCK_WAITS},
                            .started = wait.started};
    meter_ongoing(&ticket.series, time);
    book_lock(ctx, task, &ticket, wait.lock, wait.holder, time);
}

static __always_inline void visit_holder(void* ctx, struct task_struct* task, u64 now) {
    struct holder* holder = is_on_cpu(task) ? NULL : find_holder(task);
    if (!holder || time_between(holder->since, now) < LEAST_ONGOING_NS) return;
    struct ticket away = time_away(holder);
    u64 time = claim_ongoing(&holder->booked_until, holder->booked_until, now);
    if (time) book_lock(ctx, task, &away, holder->lock, NULL, time);
}

SEC("iter/task")
int visit_thread(struct bpf_iter__task* ctx) {
    struct task_struct* task = ctx->task;
    if (!task || (!may_have_ticket(task) && !may_be_holder(task->pid))) return 0;
    u64 now = bpf_ktime_get_ns();
    visit_waiter(ctx, task, now);
    visit_holder(ctx, task, now);
    return 0;
}
