/* Before a drain: books the submitters' waits that go on. */
#pragma once

#include "waits.h"

/* Its disk above its operation, if that is a bio on its way to a request. Otherwise 0. */
__noinline u64 read_waiting_bio(u64 address) {
    struct bio* bio = (void*)address;
    struct gendisk* disk = disk_of_bio(bio, PROBED);
    if (!is_disk(disk) || !BPF_CORE_READ(disk, queue, mq_ops) || !BPF_CORE_READ(bio, bi_end_io) ||
        BPF_CORE_READ(bio, __bi_cnt.counter) != 1)
        return 0;
    u32 op = BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK;
    return sequence_of(disk, PROBED) << REQ_OP_BITS |
           (op == REQ_OP_WRITE && !BPF_CORE_READ(bio, bi_iter.bi_size) ? REQ_OP_FLUSH : op);
}

/*
 * No hook sees the bio before the sleep, but the frames inside submit_bio hold it. They can hold a
 * stale one too, so all that are found must agree.
 */
__noinline u64 find_waiting_bio(u64 innermost, u64 outermost) {
    enum { MOST_WORDS = 192 };
    u64 agreed = 0;
    for (u32 i = 0; i < MOST_WORDS && innermost + i * WORD < outermost; i++) {
        u64 found = read_waiting_bio((u64)pointer_at((void*)innermost, i));
        if (!found) continue;
        if (agreed && agreed != found) return 0;
        agreed = found;
    }
    return agreed;
}

/* The stage that the task sleeps in: of those that it has slept in, the last to begin. */
__noinline u32 current_stage(u64 task, u64 switches) {
    u32 latest = SLEEPING_STAGES;
    u64 started = 0;
    for (u32 stage = 0; stage < SLEEPING_STAGES; stage++) {
        struct ticket* wait = find_ticket((void*)task, OF_SLEEP + stage);
        order_accesses();
        if (!wait || switches - wait->mark > 1 || wait->started < started) continue;
        started = wait->started;
        latest = stage;
    }
    return latest;
}

SEC("iter/task")
int visit_thread(struct bpf_iter__task* ctx) {
    struct task_struct* task = ctx->task;
    if (!task || !may_have_ticket(task) || !task->bio_list || is_on_cpu(task)) return 0;
    u64 address = address_of(task);
    u32 stage = current_stage(address, task->nvcsw);
    struct ticket* wait =
        stage < SLEEPING_STAGES ? find_ticket((void*)address, OF_SLEEP + stage) : NULL;
    if (!wait) return 0;
    u64 seen = *booked_until(wait), now = bpf_ktime_get_ns();
    u64 started = wait->started;
    if (time_between(started, now) < LEAST_ONGOING_NS) return 0;
    u64 bio = find_waiting_bio(saved_stack_pointer(task), (u64)BPF_CORE_READ(task, bio_list));
    if (!bio) return 0;
    struct ticket ticket = {
        .series = {bio >> REQ_OP_BITS, stage << BLOCK_KIND_SHIFT, bio & REQ_OP_MASK, BLOCK_STAGE},
        .started = started};
    u64 time = claim_ongoing(booked_until(wait), seen, now);
    if (!time) return 0;
    ticket.origin = capture_origin(
        ctx,
        (struct capture_request){
            .table = BLOCK_STAGE, .scratch_slot = PASS_SCRATCH, .other = task, .unbudgeted = true});
    add_ongoing_wait(&ticket, time);
    return 0;
}
