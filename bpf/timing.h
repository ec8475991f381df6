/* Counts a timed event, and samples it on the budget. Arrays alone, so safe under any lock. */
#pragma once

#include "budget.h"
#include "capture.h"
#include "meter.h"

/* Gives the ticket a weight and an origin, if the budget allows. `size` is as for spend_budget().
 */
static __always_inline void maybe_capture(void* ctx, struct ticket* ticket, u64 size,
                                          struct capture_request request) {
    ticket->weight = spend_budget(hash_series(&ticket->series), size);
    request.table = ticket->series.table;
    if (ticket->weight) ticket->origin = capture_origin(ctx, request);
}

/* The clock is not quite monotonic across CPUs. */
static __always_inline u64 time_between(u64 start, u64 end) {
    return end > start ? end - start : 0;
}

/* Counts a ticket, and adds its sample if it has one. `name` is as for find_meter(). */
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

/* The longer a wait was, the likelier its stack. */
static __always_inline u64 size_of_wait(u64 time) {
    return time / 1000 + 1;
}
