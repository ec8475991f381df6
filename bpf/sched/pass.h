/* Before each drain: books the time that has passed for every thread, whatever it is doing. */
#pragma once

#include "causes.h"

#define DORMANT_NS 10000000000

struct {
    ARRAY_OF(struct thread, 1);
} sleeper_seen SEC(".maps");

static __always_inline void book_queued(struct thread* thread, struct task_struct* task, u64 time) {
    thread->over_quota |= is_over_quota(task);
    add_queued_time(thread, task, time);
    watch_quota(thread, task);
}

/*
 * A blocked thread with rows of its own is looked at each time, since its lock can change hands.
 * Any other keeps its stack. Returns whether it has rows of its own.
 */
static __always_inline bool show_sleep(void* ctx, struct thread* thread, struct task_struct* task,
                                       u64 now) {
    bool blocked = thread->sleep.state == BLOCKED;
    bool dormant = !blocked && time_between(thread->since, now) > DORMANT_NS;
    if (!blocked && thread->showing == SHOWN_FOLDED) return false;
    /* Each CPU has dozens of idle kernel threads, and one pool must not take the whole allowance.
     */
    bool of_a_crowd =
        dormant && (task->flags & PF_KTHREAD || task->signal->nr_threads > ROWS_PER_ALLOWANCE);
    bool own = !of_a_crowd && may_have_own_rows(blocked   ? FOR_BLOCKED
                                                : dormant ? FOR_DORMANT
                                                          : FOR_IDLE);
    if (!(own && blocked) && thread->showing == (own ? SHOWN : SHOWN_FOLDED)) return own;

    if (own && thread->origin) { /* which has the user stack that nothing else will give */
        thread->shown_origin = thread->origin;
        return true;
    }
    struct sleep_note* note = blank_note(PASS_SCRATCH);
    if (!note) return false;
    if (blocked) {
        note->frozen = thread->frozen;
        note_holder(note, task);
        note_io_limit(note, thread, task, now);
    }
    if (blocked)
        name_sleep(PASS_SCRATCH, thread->sleep, task, inode_awaited_by(task, PASS_SCRATCH));
    if (!own && !(dormant && task->flags & PF_KTHREAD)) note_loss(WALL, LOSS_FOLDED);
    thread->shown_origin =
        capture_origin(ctx, (struct capture_request){.scratch_slot = PASS_SCRATCH,
                                                     .other = task,
                                                     .unbudgeted = true,
                                                     .no_stacks = !own && !blocked,
                                                     .names_file = blocked,
                                                     .folded = !own});
    return own;
}

__takes_pointers int book_sleep(const struct thread* seen, u64 slept, u64 away) {
    if (!seen) return 0;
    struct sleep sleep = seen->sleep;
    bool own = seen->showing == SHOWN;
    /* Folded threads that blocked in the same second share a row, which thus has an age. */
    u64 second = sleep.state == BLOCKED ? seen->since | ((1 << 30) - 1) : 0;
    struct ticket ticket = {.series = wall_series(sleep, PART_ONGOING),
                            .started = own ? seen->since : second,
                            .origin = seen->shown_origin};
    if (settings.wants_wall && slept) add_ongoing_wait(&ticket, slept);
    if (!own) ticket.started = 0;
    if (sleep.kind != NO_SLEEP) {
        ticket.series = offcpu_series(sleep);
        meter_ongoing(&ticket.series, away);
        add_ongoing_wait(&ticket, away);
    }
    if (sleep.futex != NO_FUTEX) {
        ticket.series = futex_series(sleep, 0);
        meter_ongoing(&ticket.series, away);
        ticket.series.subject = own ? seen->argument : 0;
        add_ongoing_wait(&ticket, away);
    }
    return 0;
}

/* The v1 freezer stops an idle thread, and thaws it, where it sleeps: that begins a new sleep. */
static __always_inline void follow_freezer(struct thread* thread, struct task_struct* task,
                                           u64 mark) {
    bool frozen = is_frozen(task, state_of(task));
    if (frozen == thread->frozen || is_woken(thread) || thread->sleep.kind != NO_SLEEP ||
        thread->sleep.futex != NO_FUTEX || (frozen && thread->sleep.state == BLOCKED) ||
        !state_of(task))
        return;
    thread->since = time_of_mark(mark);
    thread->showing = UNSHOWN;
    thread->origin = 0;
    classify_sleep(thread, task, state_of(task));
}

/* Only then do the other sources look for waits of theirs that go on. */
static __always_inline void announce_sleep(struct task_struct* task, u64 now) {
    struct thread_news* news = element(&thread_news, 0);
    if (!news || !state_of(task)) return;
    u32 waiter = news->waiters[(u32)task->pid % WAITER_SLOTS].tid; /* another can take its slot */
    if (waiter == (u32)task->pid || (waiter && is_load(state_of(task))))
        news->needed_at[FOLLOW_HOLDERS] = now;
    if (is_load(state_of(task)) && task->bio_list) news->needed_at[FOLLOW_SUBMITTERS] = now;
}

static __always_inline void visit_sleeper(void* ctx, struct thread* thread,
                                          struct task_struct* task, u64 mark, u64 now) {
    follow_freezer(thread, task, mark);
    if (time_between(thread->since, now) < LEAST_ONGOING_NS) return;
    announce_sleep(task, now);
    bool wanted = is_wanted(thread->sleep);
    bool own = wanted && show_sleep(ctx, thread, task, now);
    /* The thread can wake, and sleep again, at any time: after the mark has moved, use a copy. */
    struct thread* seen = element(&sleeper_seen, 0);
    if (!seen) return;
    seen->sleep = thread->sleep;
    seen->since = thread->since;
    seen->argument = thread->argument;
    seen->shown_origin = thread->shown_origin;
    seen->showing = own ? SHOWN : SHOWN_FOLDED;
    u64 woken_at = is_woken(thread) ? thread->woken_at : now;
    u64 away = claim_ongoing(&thread->mark, mark, now | ASLEEP);
    if (!away || !wanted) return;
    thread->showing = seen->showing;
    u64 queued = time_between(woken_at, now);
    if (queued > away) queued = away;
    book_sleep(seen, away - queued, away);
    if (queued) book_queued(thread, task, queued);
}

SEC("iter/task")
int visit_thread(struct bpf_iter__task* ctx) {
    struct task_struct* task = ctx->task;
    if (!task || state_of(task) & TASK_DEAD) return 0;
    u64 now = time_of_mark(state.pass_at);
    state.threads++;
    if (!keeps_ledger()) {
        announce_sleep(task, now);
        return 0;
    }

    struct thread* thread = find_thread(task);
    u64 mark = thread ? thread->mark : 0;
    order_accesses();
    bool switch_was_missed = (mark & PHASE_MASK) == ON_CPU && state_of(task) && !is_on_cpu(task) &&
                             thread && thread->mark == mark;
    if (mark < watching_since() || switch_was_missed) {
        /* Exiting threads give their record back, and must not get another. */
        if (task->flags & PF_EXITING) return 0;
        thread = adopt_thread(task, thread, is_on_cpu(task), now);
        mark = thread ? thread->mark : 0;
    }
    if (!thread) return 0;

    u32 phase = mark & PHASE_MASK;
    if (phase == ASLEEP) {
        visit_sleeper(ctx, thread, task, mark, now);
    } else {
        u64 time = claim_ongoing(&thread->mark, mark, now | phase);
        if (phase == ON_CPU) add_time(thread, RUNNING, time);
        if (phase == QUEUED && time) book_queued(thread, task, time);
    }
    collect_time(ctx, thread, task, PASS_SCRATCH, FOR_ACTIVE);
    return 0;
}
