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

/*
 * Counts a wait, and adds its sample if it has one. `earlier` of it was booked while it went on.
 * `name` is as for find_meter().
 */
static __always_inline void finish_wait(const struct ticket* ticket, u64 length, u64 earlier,
                                        const char* name) {
    struct meter* meter = find_meter(&ticket->series, name);
    if (meter) meter_operation(meter, length, earlier, ticket->bytes, ticket->failed);
    if (ticket->weight) add_ended_wait(ticket, length, earlier);
}

static __always_inline void finish_operation(const struct ticket* ticket, u64 latency,
                                             const char* name) {
    finish_wait(ticket, latency, 0, name);
}

/* A drain leaves a shorter wait to be booked when it ends. */
enum { LEAST_ONGOING_NS = 20000000 };

/*
 * A wait's time up to `*booked_until` has been booked. Whoever moves that stamp owns the time in
 * between: a drain with this, which gives 0 if the wait ended first, or the wait's end with the
 * next.
 */
static __always_inline u64 claim_ongoing(u64* booked_until, u64 seen, u64 now) {
    return seen && now > seen && compare_and_swap(booked_until, seen, now) == seen ? now - seen : 0;
}

/* Returns how much of the wait had been booked. */
static __always_inline u64 claim_end(u64* booked_until, u64 started) {
    return time_between(started, exchange(booked_until, 0));
}

/* The longer a wait was, the likelier its stack. */
static __always_inline u64 size_of_wait(u64 time) {
    return time / 1000 + 1;
}

/* One that was booked while it went on must be seen to end. */
static __always_inline u64 size_of_ended_wait(u64 time, u64 earlier) {
    return earlier ? MAX_STRIDE : size_of_wait(time);
}
