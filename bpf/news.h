/*
 * What the sources tell each other. The maps are the daemon's, so that each source can come and go.
 *
 * One program is on sched_switch. For the few switches that concern another source it goes on to
 * that source's. While a source is being replaced there are two, so a follower must bear being told
 * twice.
 */
#pragma once

#include "compat/tasks.h"
#include "source.h"

struct {
    ARRAY_OF(struct thread_news, 1);
} thread_news SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct last_completion);
} completions SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, SWITCH_FOLLOWERS);
    __type(key, u32);
    __type(value, u32);
} followers SEC(".maps");

static __always_inline struct holder* holder_slot(u32 tid) {
    struct thread_news* news = element(&thread_news, 0);
    if (!news) return NULL;
    barrier_var(news); /* or clang adds the offset before the check */
    return &news->holders[tid % HOLDER_SLOTS];
}

static __always_inline struct waiter* waiter_slot(u32 tid) {
    struct thread_news* news = element(&thread_news, 0);
    if (!news) return NULL;
    barrier_var(news);
    return &news->waiters[tid % WAITER_SLOTS];
}

static __always_inline struct waiter* find_waiter(u32 tid) {
    struct waiter* waiter = waiter_slot(tid);
    return waiter && tid && waiter->tid == tid ? waiter : NULL;
}

static __always_inline bool may_be_holder(u32 tid) {
    struct holder* holder = holder_slot(tid);
    return holder && tid && holder->tid == tid;
}

/* Ends the calling program, if the switch concerns a follower from that one on. */
static __always_inline int pass_switch_on(u64* ctx, enum switch_follower first, bool preempted,
                                          struct task_struct* from, struct task_struct* to) {
    if (first == FOLLOW_HOLDERS &&
        (may_be_holder(from->pid) || may_be_holder(to->pid) ||
         (state_of(from) & TASK_UNINTERRUPTIBLE && find_waiter(from->pid))))
        bpf_tail_call(ctx, &followers, FOLLOW_HOLDERS);
    /* That list is set while the task is inside submit_bio. */
    if (!preempted && from->bio_list && BPF_CORE_READ_BITFIELD(from, in_iowait))
        bpf_tail_call(ctx, &followers, FOLLOW_SUBMITTERS);
    return 0;
}

static __always_inline void announce_completion(struct gendisk* disk) {
    struct last_completion* last = element(&completions, 0);
    if (last) *last = (struct last_completion){(u64)disk, bpf_jiffies64()};
}
