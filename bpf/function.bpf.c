/*
 * Calls of any kernel function, and the time in them. Both hooks of one call get the same context
 * address, which tells calls apart through recursion and interrupts.
 */
#include "operation.h"

SEC("fentry")
int on_entry(void* ctx) {
    struct ticket call = {};
    start_operation(ctx, 0, &call);
    return 0;
}

SEC("fexit")
int on_exit(void* ctx) {
    struct ticket call;
    if (redeem_ticket(ctx, 0, &call))
        finish_wait(ctx, &call, time_between(call.started, bpf_ktime_get_ns()), 0);
    return 0;
}
