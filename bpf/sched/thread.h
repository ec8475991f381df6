/*
 * The record of each thread. The switch hook and a drain's pass both book its time, and whichever
 * moves its mark owns the time since the last one.
 *
 * Records are in an array, not in task storage, which would allocate under the run queue's lock.
 */
#pragma once

#define NOTE_TYPE struct sleep_note

#include <vmlinux.h>

#include "../news.h"
#include "../sched_abi.h"
#include "../timing.h"

const volatile struct ledger_settings settings SEC(".rodata.settings") = {};
volatile struct ledger_state state SEC(".data.state") = {};

enum { SWITCH_SCRATCH, WAKE_SCRATCH, PASS_SCRATCH, WAKING_SCRATCH };

enum phase { ON_CPU, QUEUED, ASLEEP, PHASE_MASK = 3 };

/* What a sleep is to each table. */
struct sleep {
    u16 syscall;
    u8 state;
    u8 kind : 4;  /* a sleep_state */
    u8 futex : 4; /* a futex_kind */
};

/* How a pass has shown the sleep so far. */
enum showing { UNSHOWN, SHOWN, SHOWN_FOLDED };

struct thread {
    u64 key;      /* 0 while free */
    u64 mark;     /* its phase, and the time until which it is booked */
    u64 since;    /* when it left its CPU */
    u64 woken_at; /* after `since` if that sleep has been ended */
    struct sleep sleep;
    u32 weight; /* of the sleep's sample */
    u64 quota_clock;
    u32 quota_queue;
    u8 over_quota;
    u8 showing;
    u8 sample_due;
    u8 waker_kind;
    u64 time[THREAD_STATES]; /* that no pass has collected, and no sample stands for */

    u64 argument; /* the first of the call that it sleeps in */
    u32 looked_at;
    u32 away_weight; /* for the tables that count its wait for a CPU too */
    u64 origin;      /* taken at the switch, where there is no wake hook */
    u64 shown_origin;
    u64 resumed_at;
    u64 booked;        /* of the sleep, when it resumed */
    u64 awaited_inode; /* of the folio that it slept on */
    struct waker waker;
    u32 frozen;
} __attribute__((aligned(64)));

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SIZED_AT_LOAD);
    __type(key, u32);
    __type(value, struct thread);
} threads SEC(".maps");

enum { BEING_ADOPTED = 1u << 31, NO_THREAD = 0x7fffffff };
#define ABANDONED_NS 60000000000 /* each pass moves the mark of every thread that lives */

/* With none of its own events on, the source only passes switches on. */
static __always_inline bool keeps_ledger(void) {
    return (settings.wants_wall || settings.wants_sleeps || settings.wants_futexes) &&
           !control.resting;
}

static __always_inline u64 clock_for_marks(void) {
    return bpf_ktime_get_ns() & ~(u64)PHASE_MASK;
}

static __always_inline u64 time_of_mark(u64 mark) {
    return mark & ~(u64)PHASE_MASK;
}

static __always_inline u64 watching_since(void) {
    return time_of_mark(control.attached_at);
}

/* Ids are reused, and so are addresses, but hardly ever together. */
static __always_inline u64 key_of_thread(struct task_struct* task) {
    return (u64)low_half(task) << 32 | (u32)OF_TASK(task, pid);
}

/* Neighbours in id are neighbours in memory, which is the order of a pass. */
static __always_inline u32 thread_index(u64 key, u32 probe) {
    return (key + probe * (mix(0, key) | 1)) & (settings.thread_slots - 1);
}

__noinline u32 locate_thread(u64 key) {
    for (u32 probe = 1; probe < MAX_PROBES; probe++) {
        struct thread* thread = element(&threads, thread_index(key, probe));
        if (thread && thread->key == key) return thread_index(key, probe);
    }
    return NO_THREAD;
}

static __always_inline struct thread* find_thread(struct task_struct* task) {
    u64 key = key_of_thread(task);
    struct thread* thread = element(&threads, thread_index(key, 0));
    return thread && thread->key == key ? thread : element(&threads, locate_thread(key));
}

/* Returns an empty record, which nothing finds until it has its key. */
__noinline u32 reserve_thread(u64 key, u64 now) {
    for (u32 probe = 0; probe < MAX_PROBES; probe++) {
        struct thread* thread = element(&threads, thread_index(key, probe));
        if (!thread) break;
        u64 owner = thread->key;
        bool abandoned = !(owner & BEING_ADOPTED) && time_between(thread->mark, now) > ABANDONED_NS;
        if (!owner || abandoned) {
            u64 found = compare_and_swap(&thread->key, owner, key | BEING_ADOPTED);
            if (found == owner) {
                __builtin_memset(&thread->mark, 0, sizeof *thread - sizeof thread->key);
                return thread_index(key, probe);
            }
            owner = found;
        }
        if ((owner & ~(u64)BEING_ADOPTED) == key) return NO_THREAD; /* on another CPU */
    }
    note_loss(WALL, LOSS_UNTRACKED);
    note_loss(SLEEPS, LOSS_UNTRACKED);
    return NO_THREAD;
}

static __always_inline bool is_woken(const struct thread* thread) {
    return thread->woken_at >= thread->since;
}

static __always_inline void add_time(struct thread* thread, u64 index, u64 time) {
    barrier_var(index);
    if (settings.wants_wall && time && index < THREAD_STATES)
        add_atomically(&thread->time[index], time);
}

/* Enough to tell that it has moved to another. */
static __always_inline u32 queue_of(struct task_struct* task) {
    return bpf_core_field_exists(task->se.cfs_rq) ? low_half(OF_TASK(task, se.cfs_rq)) : 0;
}

/* The task has begun to wait for a CPU, or that wait has been booked so far. */
static __always_inline void watch_quota(struct thread* thread, struct task_struct* task) {
    thread->over_quota = is_over_quota(task);
    thread->quota_clock = time_over_quota(task);
    if (thread->quota_clock) thread->quota_queue = queue_of(task);
}

static __always_inline void add_queued_time(struct thread* thread, struct task_struct* task,
                                            u64 time) {
    /* Its queue may have been stopped while it stood in it. */
    u64 stopped = time_over_quota(task);
    if (stopped && thread->quota_clock && thread->quota_queue != queue_of(task)) stopped = 0;
    stopped = time_between(thread->quota_clock, stopped);
    u64 limited = thread->over_quota || stopped > time ? time : stopped;
    add_time(thread, CPU_LIMITED, limited);
    add_time(thread, RUNNABLE, time - limited);
}

static __always_inline bool may_have_own_rows(u64 allowance) {
    barrier_var(allowance);
    return allowance < ALLOWANCES && state.spent[allowance]++ < ROWS_PER_ALLOWANCE;
}

static __always_inline struct sleep_note* blank_note(u32 scratch_slot) {
    struct capture* capture = element(&scratch, scratch_slot);
    if (!capture) return NULL;
    capture->note = (struct sleep_note){};
    return &capture->note;
}

/* Moves the time that the record has gathered to the samples. */
static __always_inline void collect_time(void* ctx, struct thread* thread, struct task_struct* task,
                                         u32 scratch_slot, enum allowance allowance) {
    const u64* time = thread->time;
    if (!(time[RUNNING] | time[RUNNABLE] | time[CPU_LIMITED] | time[BLOCKED] | time[IDLE])) return;
    bool folded = !may_have_own_rows(allowance);
    if (folded) note_loss(WALL, LOSS_FOLDED);
    blank_note(scratch_slot);
    struct ticket rest = {
        .series = {.subject = PART_REST, .detail = SYSCALL_NONE, .table = WALL},
        .origin = capture_origin(ctx, (struct capture_request){.scratch_slot = scratch_slot,
                                                               .other = task,
                                                               .unbudgeted = true,
                                                               .no_stacks = true,
                                                               .folded = folded})};
    for (u32 i = 0; i < THREAD_STATES; i++) {
        rest.series.op = i;
        if (time[i]) add_ongoing_wait(&rest, exchange(&thread->time[i], 0));
    }
}
