/*
 * The waits before a request exists.
 *
 * For a tag, wbt, iocost and io.latency, the submitter sleeps. Those functions also run for every
 * request that does not wait, so the hook is on the sleep, and a short stack tells which it is. A
 * cgroup limit parks the bio instead, and only a function hook sees that.
 */
#pragma once

#include "common.h"

enum { WAIT_SEARCH_FRAMES = 12 };

struct wait_frames {
    u64 address[WAIT_SEARCH_FRAMES];
};

/* Returns the scope of the wait that the stack is in, or 0. */
__noinline u32 classify_wait(const struct wait_frames* frames) {
    for (u32 i = 0; frames && i < WAIT_SEARCH_FRAMES; i++)
        for (u32 j = 0; j < WAIT_FUNCTIONS; j++)
            if (frames->address[i] - state.waits[j].start < state.waits[j].size)
                return state.waits[j].stage == STAGE_TAG ? OF_TAG_WAIT : OF_THROTTLE_WAIT;
    return 0;
}

/* A wait's ticket is good only if the task has slept nowhere else since. */
static __always_inline bool is_current_wait(const struct ticket* wait, struct task_struct* task) {
    return task->nvcsw - wait->mark <= 1;
}

static __always_inline int begin_submit_wait(void* ctx, struct task_struct* task) {
    if (!task->bio_list) return 0; /* set while the task is inside submit_bio */
    struct wait_frames frames;
    bpf_get_stack(ctx, &frames, sizeof frames, 0);
    u32 scope = classify_wait(&frames);
    if (!scope) return 0;

    struct ticket wait = {.started = bpf_ktime_get_ns(), .mark = task->nvcsw};
    bool continued = false;
    for (u32 other = OF_THROTTLE_WAIT; other <= OF_TAG_WAIT; other++) {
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
    return begin_submit_wait(ctx, bpf_get_current_task_btf());
}

/* The same where function hooks are refused, at the price of running on every switch. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_io_switch, bool preempted, struct task_struct* task) {
    return preempted ? 0 : begin_submit_wait(ctx, task);
}

/* The task has its request. The throttles come before the tag, so go backwards from now. */
static __always_inline void end_submit_waits(void* ctx, struct bio* bio) {
    struct task_struct* task = bpf_get_current_task_btf();
    if (!may_have_ticket(task)) return;
    u64 end = 0;
    for (u32 scope = OF_TAG_WAIT; scope >= OF_THROTTLE_WAIT; scope--) {
        struct ticket wait;
        if (!redeem_ticket(task, scope, &wait) || !is_current_wait(&wait, task)) continue;
        u64 time = time_between(wait.started, end ?: bpf_ktime_get_ns());
        end = wait.started;
        wait.series = bio_series(bio, BLOCK_STAGE);
        wait.series.detail |= (scope == OF_TAG_WAIT ? STAGE_TAG : STAGE_THROTTLE)
                              << BLOCK_KIND_SHIFT;
        maybe_capture(ctx, &wait, size_of_wait(time),
                      (struct capture_request){.scratch_slot = REQUEST_SCRATCH,
                                               .cgroup = owning_cgroup(bio)});
        if (wait.weight) add_sample(&wait, time);
    }
}

/*
 * Ends the bio's parking, if it was parked, and gives *heir its submitter: the current task is only
 * the worker that resubmits it.
 */
static __always_inline bool end_parking(struct bio* bio, struct ticket* heir) {
    struct ticket parked;
    if (!settings.parking || !redeem_ticket(bio, OF_PARKED_BIO, &parked)) return false;
    if (!(bpf_get_current_task_btf()->flags & PF_WQ_WORKER)) return false; /* left behind */
    add_stage(&parked, STAGE_THROTTLE, time_between(parked.started, bpf_ktime_get_ns()));
    heir->origin = parked.origin;
    heir->weight = parked.weight;
    return true;
}

/* Runs only for cgroups with a limit. The ticket is issued first: the bio may be gone by the exit.
 */
SEC("fentry/__blk_throtl_bio")
int BPF_PROG(on_limit_check, struct bio* bio) {
    if (!bio->bi_bdev->bd_disk->queue->mq_ops && !state.bio_hooks) return 0;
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
