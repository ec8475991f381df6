/*
 * The waits before a request exists.
 *
 * For a tag, wbt, iocost and io.latency, the submitter sleeps. Those functions also run for every
 * request that does not wait, so the hook is on the sleep, and a short stack tells which it is. A
 * cgroup limit parks the bio instead, and only a function hook sees that.
 */
#pragma once

#include "common.h"

enum { WAIT_SEARCH_FRAMES = 16 };

struct wait_frames {
    u64 address[WAIT_SEARCH_FRAMES];
};

/* Returns the scope of the wait that the stack is in, or 0. */
__takes_pointers u32 classify_wait(const struct wait_frames* frames) {
    for (u32 i = 0; frames && i < WAIT_SEARCH_FRAMES; i++)
        for (u32 stage = 0; stage < SLEEPING_STAGES; stage++)
            if (frames->address[i] - state.waits[stage].start < state.waits[stage].size)
                return OF_SLEEP + stage;
    return 0;
}

/* The ticket of a wait has no origin: its stack is taken when it ends. */
static __always_inline u64* booked_until(struct ticket* wait) {
    return &wait->origin;
}

/* A wait's ticket is good only if the task has slept nowhere else since. */
static __always_inline bool is_current_wait(const struct ticket* wait, struct task_struct* task) {
    return OF_TASK(task, nvcsw) - wait->mark <= 1;
}

static __always_inline int begin_submit_wait(void* ctx, struct task_struct* task) {
    if (!OF_TASK(task, bio_list)) return 0; /* set while the task is inside submit_bio */
    struct wait_frames frames = {};
    bpf_get_stack(ctx, &frames, sizeof frames, 0);
    u32 scope = classify_wait(&frames);
    if (!scope) return 0;

    struct ticket wait = {.started = bpf_ktime_get_ns(), .mark = OF_TASK(task, nvcsw)};
    *booked_until(&wait) = wait.started;
    bool continued = false;
    for (u32 other = OF_SLEEP; other < OF_SLEEP + SLEEPING_STAGES; other++) {
        struct ticket* earlier = find_ticket(task, other);
        if (!earlier || !is_current_wait(earlier, task)) continue;
        earlier->mark = wait.mark;
        continued |= other == scope;
    }
    if (!continued && !issue_ticket(task, scope, &wait))
        note_loss(BLOCK_STAGE, LOSS_IN_FLIGHT_FULL);
    return 0;
}

SEC("fentry/io_schedule")
int BPF_PROG(on_io_sleep) {
    return begin_submit_wait(ctx, current_task());
}

/* The same where function hooks are refused. A follower: see news.h. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_io_switch, bool preempted, struct task_struct* task) {
    return begin_submit_wait(ctx, task);
}

struct submit_waits {
    u64 started[SLEEPING_STAGES]; /* 0 for those that it did not sleep in */
    u64 booked[SLEEPING_STAGES];
};

/* Not on the stack, which the unwinder needs. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct submit_waits);
} ending_waits SEC(".maps");

/* The throttles come in no fixed order. Each wait ends where the next begins, and the last now. */
__takes_pointers u64 length_of_wait(const struct submit_waits* waits, u64 started) {
    u64 end = bpf_ktime_get_ns();
    for (u32 stage = 0; waits && stage < SLEEPING_STAGES; stage++)
        if (waits->started[stage] > started && waits->started[stage] < end)
            end = waits->started[stage];
    return time_between(started, end);
}

__takes_pointers int redeem_wait(struct submit_waits* waits, u64 stage) {
    struct task_struct* task = current_task();
    struct ticket* wait = find_ticket(task, OF_SLEEP + stage);
    barrier_var(stage);
    if (!waits || !wait || stage >= SLEEPING_STAGES) return 0;
    waits->booked[stage] = claim_end(booked_until(wait), wait->started);
    waits->started[stage] = is_current_wait(wait, task) ? wait->started : 0;
    cancel_ticket(task, OF_SLEEP + stage);
    return 0;
}

/* The task has its request. */
static __always_inline void end_submit_waits(void* ctx, struct bio* bio) {
    if (!may_have_ticket(current_task())) return;
    struct submit_waits* waits = element(&ending_waits, 0);
    if (!waits) return;
    *waits = (struct submit_waits){};
    for (u32 stage = 0; stage < SLEEPING_STAGES; stage++) redeem_wait(waits, stage);
    for (u32 stage = 0; stage < SLEEPING_STAGES; stage++) {
        if (!waits->started[stage]) continue;
        u64 time = length_of_wait(waits, waits->started[stage]);
        struct ticket wait = {.series = bio_series(bio, BLOCK_STAGE),
                              .started = waits->started[stage]};
        wait.series.detail |= stage << BLOCK_KIND_SHIFT;
        wait.weight =
            spend_budget(hash_series(&wait.series), size_of_ended_wait(time, waits->booked[stage]));
        if (!wait.weight) continue;
        wait.origin = capture_submitter(ctx, bio, BLOCK_STAGE, REQUEST_SCRATCH);
        add_ended_wait(&wait, time, waits->booked[stage]);
    }
}

/*
 * Ends the bio's parking, if it was parked, and gives *heir its submitter: the current task is only
 * the worker that resubmits it.
 */
static __always_inline bool end_parking(struct bio* bio, struct ticket* heir) {
    struct ticket parked = {};
    if (!settings.parking || !redeem_ticket(bio, OF_PARKED_BIO, &parked)) return false;
    if (!(OF_TASK(current_task(), flags) & PF_WQ_WORKER)) return false; /* left behind */
    add_stage(&parked, STAGE_LIMIT, time_between(parked.started, bpf_ktime_get_ns()));
    heir->origin = parked.origin;
    heir->weight = parked.weight;
    return true;
}

/* Runs only for cgroups with a limit. The ticket is issued first: the bio may be gone by the exit.
 */
SEC("fentry/__blk_throtl_bio")
int BPF_PROG(on_limit_check, struct bio* bio) {
    struct gendisk* disk = disk_of_bio(bio, TYPED);
    if (!disk->queue->mq_ops && !state.bio_hooks && !is_nvme_head(disk)) return 0;
    struct ticket ticket = {.series = bio_series(bio, BLOCK_STAGE)};
    /* The rest of a split bio comes here again. */
    if (!end_parking(bio, &ticket)) maybe_capture_submitter(ctx, bio, &ticket, PARKED_SCRATCH);
    ticket.started = bpf_ktime_get_ns();
    if (!issue_ticket(bio, OF_PARKED_BIO, &ticket)) note_loss(BLOCK_STAGE, LOSS_IN_FLIGHT_FULL);
    return 0;
}

SEC("fexit/__blk_throtl_bio")
int BPF_PROG(on_limit_checked, struct bio* bio, bool parked) {
    if (!parked) cancel_ticket(bio, OF_PARKED_BIO);
    return 0;
}
