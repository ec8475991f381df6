/* CPU time: a stack for every overflow of a perf event. */
#include "capture.h"

SEC("perf_event")
int on_sample(struct bpf_perf_event_data* ctx) {
    struct observation sample = {
        .origin = capture_origin(ctx, (struct capture_request){}),
        .value = ctx->sample_period,
        .weight = 1,
    };
    add_sample(&sample);
    return 0;
}
