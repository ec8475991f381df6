/* Hits of any tracepoint. A raw attachment needs only its name, and no tracefs. */
#include "budget.h"
#include "capture.h"
#include "meter.h"

SEC("raw_tp")
int on_hit(void* ctx) {
    if (control.resting) return 0;
    struct ticket hit = {};
    struct meter* meter = find_meter(&hit.series, NULL);
    if (meter) meter_value(meter, 1);
    hit.weight = spend_budget(hash_series(&hit.series), 1);
    if (!hit.weight) return 0;
    hit.origin = capture_origin(ctx, (struct capture_request){});
    add_sample(&hit, 1);
    return 0;
}
