/*
 * A sleep begins at the switch. At its wake-up its length is known, and with that whether it is
 * sampled. Its stack is taken once the thread is back; without a hook there, at the switch.
 */
#pragma once

#include "causes.h"

/* Of the sleep that the thread has just come back from. */
__takes_pointers int add_sleep_samples(struct thread* thread, u64 origin) {
    if (!thread) return 0;
    thread->sample_due = false;
    struct sleep sleep = thread->sleep;
    u64 slept = time_between(thread->since, thread->woken_at);
    u64 away = time_between(thread->since, thread->resumed_at);
    struct ticket ticket = {
        .series = wall_series(sleep, thread->weight == 1 ? PART_ENDED : PART_CLUE),
        .started = thread->showing == SHOWN ? thread->since : 0,
        .origin = origin,
        .weight = thread->weight};
    if (settings.wants_wall && ticket.weight)
        add_ended_wait(&ticket, slept, thread->booked < slept ? thread->booked : slept);
    ticket.weight = thread->away_weight;
    if (!ticket.weight) return 0;
    ticket.series = offcpu_series(sleep);
    if (sleep.kind != NO_SLEEP) add_ended_wait(&ticket, away, thread->booked);
    ticket.series = futex_series(sleep, thread->argument);
    if (sleep.futex != NO_FUTEX) add_ended_wait(&ticket, away, thread->booked);
    return 0;
}

/* The wake hook and the switch hook never run inside each other, so they can share meters. */
__takes_pointers int count_sleep(struct thread* thread) {
    if (!thread) return 0;
    struct sleep sleep = thread->sleep;
    u64 away = time_between(thread->since, thread->resumed_at);
    struct series series = offcpu_series(sleep);
    struct meter* meter = sleep.kind != NO_SLEEP ? find_meter(&series, NULL) : NULL;
    if (meter) meter_wait(meter, away, thread->booked);
    series = futex_series(sleep, 0);
    meter = sleep.futex != NO_FUTEX ? find_meter(&series, NULL) : NULL;
    if (meter) meter_wait(meter, away, thread->booked);
    return 0;
}

static __always_inline void take_sample(void* ctx, struct thread* thread, struct task_struct* task,
                                        struct capture_request request) {
    struct sleep_note* note = blank_note(request.scratch_slot);
    if (!note) return;
    note->waker_kind = thread->waker_kind;
    note->frozen = thread->frozen;
    if (thread->waker_kind) note->waker = thread->waker;
    note_io_limit(note, thread, task, thread->resumed_at);
    request.names_file = !request.no_stacks;
    if (request.names_file)
        name_sleep(request.scratch_slot, thread->sleep, task, thread->awaited_inode);
    u64 origin = capture_origin(ctx, request);
    add_sleep_samples(thread, origin);
    keep_if_slow(thread, task, origin);
}

/*
 * offcpu and futex also count the wait for a CPU. A short one is allowed for in the draw at the
 * wake-up, and a longer one gets a draw of its own. Which of the two counts must not depend on the
 * sleep's length, which being sampled adds to.
 */
enum { SHORT_QUEUE_NS = 50000 };

static __always_inline u32 weigh_at_wake_up(struct thread* thread, struct task_struct* task,
                                            u64 now) {
    return weigh_sleep(thread, task,
                       size_of_wait(time_between(thread->since, now) + SHORT_QUEUE_NS));
}

static __always_inline u32 weigh_time_away(struct thread* thread, struct task_struct* task,
                                           u64 now) {
    if (!settings.wake_hook || time_between(thread->woken_at, now) < SHORT_QUEUE_NS)
        return thread->weight;
    return weigh_sleep(thread, task, size_of_wait(time_between(thread->since, now)));
}

static __always_inline void resume(struct thread* thread, struct task_struct* task, u64 now) {
    u64 mark = exchange(&thread->mark, now | ON_CPU);
    u64 booked = time_of_mark(mark);
    if ((mark & PHASE_MASK) == ON_CPU) {
        add_time(thread, RUNNING, time_between(booked, now));
        return;
    }
    if ((mark & PHASE_MASK) == ASLEEP) {
        /* The wake-up came while the switch was under way, or was not seen. */
        if (!is_woken(thread)) {
            enum { LONGEST_SWITCH_NS = 100000 };
            bool early = thread->since - thread->woken_at < LONGEST_SWITCH_NS &&
                         thread->woken_at > thread->resumed_at;
            thread->woken_at = early ? thread->since : now;
            if (settings.wake_hook || thread->showing)
                thread->weight = weigh_at_wake_up(thread, task, thread->woken_at);
        }
        thread->resumed_at = now;
        u64 slept = time_between(booked, thread->woken_at);
        booked += slept;
        if (thread->weight != 1) add_time(thread, thread->sleep.state, slept);
        bool counted = thread->sleep.kind != NO_SLEEP || thread->sleep.futex != NO_FUTEX;
        bool slow = is_slow_sleep(thread, time_between(thread->since, thread->woken_at));
        if (thread->weight || counted || slow) {
            thread->booked = time_between(thread->since, time_of_mark(mark));
            thread->away_weight = counted ? weigh_time_away(thread, task, now) : 0;
            thread->sample_due =
                (settings.wants_wall && thread->weight) || thread->away_weight || slow;
            count_sleep(thread);
        }
    }
    add_queued_time(thread, task, time_between(booked, now));
}

static __always_inline void leave_cpu(void* ctx, struct task_struct* task, u32 task_state,
                                      u64 now) {
    struct thread* thread = thread_of(task, true, now);
    if (!thread) return;
    if ((thread->mark & PHASE_MASK) != ON_CPU) /* its arrival was not seen */
        resume(thread, task, is_woken(thread) ? time_of_mark(thread->woken_at) : now);
    /* A function hook misses the return of a call that is older than itself. */
    if (thread->sample_due)
        take_sample(ctx, thread, task, (struct capture_request){.no_stacks = true});

    bool dead = task_state & TASK_DEAD;
    bool asleep = task_state && state_of(task) && !dead;
    thread->since = now;
    thread->weight = thread->showing = thread->waker_kind = 0;
    if (asleep) classify_sleep(thread, task, task_state);
    if (thread->awaited_inode) thread->awaited_inode = 0;
    if (settings.wants_wall) watch_quota(thread, task);
    if (!settings.wake_hook && asleep) {
        thread->origin = 0;
        thread->weight = weigh_sleep(thread, task, 1);
        if (thread->weight && blank_note(SWITCH_SCRATCH)) {
            name_sleep(SWITCH_SCRATCH, thread->sleep, task, 0);
            thread->origin = capture_origin(ctx, (struct capture_request){.names_file = true});
        }
    }
    u64 mark = exchange(&thread->mark, now | (asleep ? ASLEEP : QUEUED));
    add_time(thread, RUNNING, time_between(time_of_mark(mark), now));
    if (!dead) return;
    collect_time(ctx, thread, task, SWITCH_SCRATCH, FOR_EXITED);
    thread->key = 0;
}

static __always_inline void enter_cpu(void* ctx, struct task_struct* task, u64 now) {
    struct thread* thread = thread_of(task, false, now);
    if (!thread) return;
    resume(thread, task, now);
    if (settings.wake_hook || !thread->sample_due) return;
    u64 at_switch = thread->showing == SHOWN_FOLDED ? 0 : thread->origin;
    if (!at_switch || thread->waker_kind)
        return take_sample(ctx, thread, task,
                           (struct capture_request){.other = task, .user_stack_of = at_switch});
    add_sleep_samples(thread, thread->origin);
    keep_if_slow(thread, task, thread->origin);
}

/* For `status`. Reading the clock again costs too much to do it every time. */
static __always_inline void time_hook(u64 started) {
    enum { ONE_IN = 64 };
    if (mix(0, started) % ONE_IN == 0)
        add_atomically(&state.hook_ns, ONE_IN * time_between(started, bpf_ktime_get_ns()));
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* from, struct task_struct* to) {
    if (keeps_ledger()) {
        u64 now = clock_for_marks();
        u32 task_state = preempted ? 0 : state_at_switch(ctx, from, settings.switch_has_state);
        if (from->pid) leave_cpu(ctx, from, task_state, now);
        if (to->pid) enter_cpu(ctx, to, now);
        time_hook(now);
    }
    return pass_switch_on(ctx, FOLLOW_HOLDERS, preempted, from, to);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct* task) {
    struct thread* thread = keeps_ledger() ? find_thread(task) : NULL;
    if (!thread) return 0;
    u64 now = bpf_ktime_get_ns();
    u32 phase = thread->mark & PHASE_MASK;
    if (phase == ON_CPU) thread->woken_at = now;
    if (phase != ASLEEP || is_woken(thread)) return 0;
    thread->woken_at = now > thread->since ? now : thread->since;
    if (settings.wake_hook || thread->showing) thread->weight = weigh_at_wake_up(thread, task, now);
    bool sampled = thread->weight || is_slow_sleep(thread, time_between(thread->since, now));
    if (sampled) thread->awaited_inode = inode_awaited_by(task, WAKING_SCRATCH);
    if (!settings.wants_wall) return 0;
    watch_quota(thread, task);
    if (sampled) {
        note_waker(ctx, thread);
        thread->woken_at = bpf_ktime_get_ns(); /* it has not been waiting for a CPU meanwhile */
    }
    time_hook(now);
    return 0;
}

static __always_inline int come_back(void* ctx) {
    struct task_struct* task = current_task();
    struct thread* thread = keeps_ledger() && OF_TASK(task, pid) ? find_thread(task) : NULL;
    if (!thread || thread->mark < watching_since()) return 0;
    /* A kernel that hides some tasks from tracers also hides the switches from them. */
    if ((thread->mark & PHASE_MASK) != ON_CPU) resume(thread, task, clock_for_marks());
    if (thread->sample_due)
        take_sample(ctx, thread, task, (struct capture_request){.scratch_slot = WAKE_SCRATCH});
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_scheduler_exit) {
    return come_back(ctx);
}

SEC("fexit/schedule")
int BPF_PROG(on_schedule_return) {
    return come_back(ctx);
}
