/* Operations of which every one is timed, because the kernel keeps no start time for them. */
#pragma once

#include "ticket.h"
#include "timing.h"

/* The current task's stacks, with a file as it sees it. */
static __always_inline u64 capture_with_file(void* ctx, u32 scratch_slot, struct file* file) {
    blank_name(scratch_slot);
    name_open_file(scratch_slot, (u64)file, bpf_get_current_task());
    return capture_origin(
        ctx, (struct capture_request){.scratch_slot = scratch_slot, .names_file = true});
}

/* Call it after the capture, so that a stack's cost is not in the latency that it stands for. */
static __always_inline void start_operation(const void* object, u64 scope, struct ticket* ticket) {
    ticket->started = bpf_ktime_get_ns();
    if (!issue_ticket(object, scope, ticket)) note_loss(ticket->series.table, LOSS_UNTRACKED);
}

/* `result` is a number of bytes, or a negative error. */
static __always_inline void set_result(struct ticket* ticket, long result) {
    ticket->failed = result < 0;
    ticket->bytes = result < 0 ? 0 : result;
}
