/*
 * Calls of any kernel function, and the time in them. Both hooks of one call get the same context
 * address, which tells calls apart through recursion and interrupts.
 */
#include "operation.h"

SEC("fentry")
int on_entry(void* ctx) {
    struct ticket call = {};
    if (control.resting)
        cancel_ticket(ctx, 0);
    else
        start_operation(ctx, 0, &call);
    return 0;
}

SEC("fexit")
int on_exit(void* ctx) {
    struct ticket call = {};
    if (!redeem_ticket(ctx, 0, &call)) return 0;
    u64 time = time_between(call.started, bpf_ktime_get_ns());
    maybe_capture(ctx, &call, size_of_wait(time), (struct capture_request){});
    finish_operation(&call, time, NULL);
    return 0;
}
