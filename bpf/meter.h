/* Exact totals: every event is counted, in memory that only one CPU writes to. */
#pragma once

#include "source.h"

struct {
    ARRAY_OF(struct meter, SIZED_AT_LOAD);
} meters SEC(".maps");

/* Returns its index. A new one has no name yet. */
__noinline u32 claim_meter(u64 key, const struct series* series) {
    if (!series) return NO_SLOT;
    bool fresh = false;
    u32 index = claim_slot(&meters, limits.meters, key, &fresh);
    struct meter* meter = element(&meters, index);
    if (!meter)
        note_loss(series->table, LOSS_TOTALS_FULL);
    else if (fresh)
        meter->series = *series;
    return index;
}

static __always_inline struct meter* find_meter_of(u32 writer, const struct series* series,
                                                   const char* name) {
    u64 key = mix(hash_series(series), writer) | 1;
    struct meter* meter = element(&meters, slot_index(key, 0, limits.meters));
    if (meter && meter->key == key) return meter;
    meter = element(&meters, claim_meter(key, series));
    if (meter && name && !meter->subject_name[0])
        bpf_probe_read_kernel_str(meter->subject_name, NAME_SIZE, name);
    return meter;
}

/*
 * Finds this CPU's meter. Its updates are not atomic, so a series must be metered by one program
 * alone: the kernel never lets a program re-enter itself on a CPU. `name` is a kernel string, or
 * NULL.
 */
static __always_inline struct meter* find_meter(const struct series* series, const char* name) {
    return find_meter_of(bpf_get_smp_processor_id(), series, name);
}

static __always_inline void meter_value(struct meter* meter, u64 value) {
    u64 bucket = histogram_bucket(value);
    meter->measure.count++;
    meter->measure.sum += value;
    if (value > meter->measure.max) meter->measure.max = value;
    barrier_var(bucket);
    if (bucket < HISTOGRAM_BUCKETS) meter->buckets[bucket]++;
}

/* `earlier` of it was booked while it went on. */
static __always_inline void meter_wait(struct meter* meter, u64 length, u64 earlier) {
    if (earlier > length) length = earlier;
    meter_value(meter, length);
    meter->measure.sum -= earlier;
    meter->measure.unended -= earlier;
}

/* For a drain's pass over the threads, which hooks can interrupt, and so has meters of its own. */
static __always_inline void meter_ongoing(const struct series* series, u64 time) {
    struct meter* meter = find_meter_of(-1, series, NULL);
    if (!meter) return;
    meter->measure.sum += time;
    meter->measure.unended += time;
}
