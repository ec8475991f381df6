/* Operations of which every one is timed, because the kernel keeps no start time for them. */
#pragma once

#include "budget.h"
#include "capture.h"
#include "meter.h"
#include "ticket.h"

/* Gives the ticket a weight and an origin, if the budget allows. `size` is as for spend_budget().
 */
static __always_inline void maybe_capture(void* ctx, struct ticket* ticket, u64 size,
                                          struct capture_request request) {
    ticket->weight = spend_budget(hash_series(&ticket->series), size);
    request.table = ticket->series.table;
    if (ticket->weight) ticket->origin = capture_origin(ctx, request);
}

/* Call it after the capture, so that a stack's cost is not in the latency that it stands for. */
static __always_inline void start_operation(const void* object, u64 scope, struct ticket* ticket) {
    ticket->started = bpf_ktime_get_ns();
    if (!issue_ticket(object, scope, ticket)) note_loss(ticket->series.table, LOSS_UNTRACKED);
}

/* The clock is not quite monotonic across CPUs. */
static __always_inline u64 time_between(u64 start, u64 end) {
    return end > start ? end - start : 0;
}

/* `result` is a number of bytes, or a negative error. */
static __always_inline void set_result(struct ticket* ticket, long result) {
    ticket->failed = result < 0;
    ticket->bytes = result < 0 ? 0 : result;
}

/* Counts a redeemed ticket, and adds its sample if it has one. `name` is as for find_meter(). */
static __always_inline void finish_operation(const struct ticket* ticket, u64 latency,
                                             const char* name) {
    struct meter* meter = find_meter(&ticket->series, name);
    if (meter) {
        meter_value(meter, latency);
        meter->measure.bytes += ticket->bytes;
        meter->measure.errors += ticket->failed;
    }
    if (ticket->weight) add_sample(ticket, latency);
}

/* For a wait that ends in the task that waited: the longer it was, the likelier its stack. */
static __always_inline void finish_wait(void* ctx, struct ticket* ticket, u64 latency,
                                        u32 scratch_slot) {
    maybe_capture(ctx, ticket, latency / 1000 + 1,
                  (struct capture_request){.scratch_slot = scratch_slot});
    finish_operation(ticket, latency, NULL);
}
