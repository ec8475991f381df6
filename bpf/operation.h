/* Operations of which every one is timed, because the kernel keeps no start time for them. */
#pragma once

#include "ticket.h"
#include "timing.h"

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
