/* A stack for every overflow of a perf event, weighted by its period. */
#define SCRATCH_SLOTS 1

#include "capture.h"

SEC("perf_event")
int on_sample(struct bpf_perf_event_data* ctx) {
    struct ticket sample = {
        .origin = capture_origin(ctx, (struct capture_request){.interrupted = true}), .weight = 1};
    add_sample(&sample, ctx->sample_period);
    return 0;
}
