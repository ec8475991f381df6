/*
 * Exact totals: every event is counted, in memory that only one CPU writes to. Where that would
 * take too much room, neighbouring CPUs share a meter, and add to it atomically.
 */
#pragma once

#include "source.h"

struct {
    ARRAY_OF(struct meter, SIZED_AT_LOAD);
} meters SEC(".maps");

enum { SHARED_METER = 2 }; /* a bit of its key */

__noinline u32 claim_meter_slot(u64 key) {
    return claim_slot(&meters, limits.meters, key);
}

/* Returns its index. A new one has no name yet. */
__takes_pointers u32 claim_meter(u64 key, const struct series* series) {
    if (!series) return NO_SLOT;
    u32 claimed = claim_meter_slot(key), index = claimed & ~FRESH_SLOT;
    struct meter* meter = element(&meters, index);
    if (!meter)
        note_loss(series->table, LOSS_TOTALS_FULL);
    else if (claimed & FRESH_SLOT)
        meter->series = *series;
    return index;
}

static __always_inline struct meter* find_meter_of(u32 writer, bool shared,
                                                   const struct series* series, const char* name) {
    u64 key = mix(hash_series(series), writer) << 2 | (shared ? SHARED_METER : 0) | 1;
    struct meter* meter = element(&meters, slot_index(key, 0, limits.meters));
    if (meter && meter->key == key) return meter;
    meter = element(&meters, claim_meter(key, series));
    if (meter && name && !meter->subject_name[0])
        bpf_probe_read_kernel_str(meter->subject_name, NAME_SIZE, name);
    return meter;
}

/*
 * Finds this CPU's meter. Its updates may not be atomic, so a series must be metered by one program
 * alone: from Linux 6.1, no program can re-enter itself on a CPU. `name` is a kernel string, or
 * NULL.
 */
static __always_inline struct meter* find_meter(const struct series* series, const char* name) {
    u32 shift = control.meter_shift;
    return find_meter_of(bpf_get_smp_processor_id() >> shift, shift | control.reenters, series,
                         name);
}

__takes_pointers int add_to_shared_meter(struct meter* meter, const struct measure* part,
                                         u64 bucket) {
    enum { ATTEMPTS = 4 };
    if (!meter || !part) return 0;
    struct measure* all = &meter->measure;
    add_atomically(&all->count, part->count);
    add_atomically(&all->sum, part->sum);
    if (part->bytes) add_atomically(&all->bytes, part->bytes);
    if (part->errors) add_atomically(&all->errors, part->errors);
    if (part->unended) add_atomically(&all->unended, part->unended);
    barrier_var(bucket);
    if (bucket < HISTOGRAM_BUCKETS) add_atomically(&meter->buckets[bucket], 1);
    u64 max = all->max;
    for (u32 i = 0; i < ATTEMPTS && max < part->max; i++)
        max = compare_and_swap(&all->max, max, part->max);
    return 0;
}

static __always_inline void add_to_meter(struct meter* meter, struct measure part, u64 bucket) {
    if (meter->key & SHARED_METER) {
        add_to_shared_meter(meter, &part, bucket);
        return;
    }
    struct measure* all = &meter->measure;
    all->count += part.count;
    all->sum += part.sum;
    all->bytes += part.bytes;
    all->errors += part.errors;
    all->unended += part.unended;
    if (part.max > all->max) all->max = part.max;
    barrier_var(bucket);
    if (bucket < HISTOGRAM_BUCKETS) meter->buckets[bucket]++;
}

/* Of what is in no bucket. */
static __always_inline void meter_amount(struct meter* meter, struct measure part) {
    add_to_meter(meter, part, HISTOGRAM_BUCKETS);
}

/* `earlier` of it was booked while it went on. */
static __always_inline void meter_operation(struct meter* meter, u64 length, u64 earlier, u64 bytes,
                                            bool failed) {
    if (earlier > length) length = earlier;
    add_to_meter(meter, (struct measure){1, length - earlier, length, bytes, failed, -earlier},
                 histogram_bucket(length));
}

static __always_inline void meter_wait(struct meter* meter, u64 length, u64 earlier) {
    meter_operation(meter, length, earlier, 0, false);
}

static __always_inline void meter_value(struct meter* meter, u64 value) {
    meter_wait(meter, value, 0);
}

/* For a drain's pass over the threads, which hooks can interrupt, and so has meters of its own. */
static __always_inline void meter_ongoing(const struct series* series, u64 time) {
    struct meter* meter = find_meter_of(-1, false, series, NULL);
    if (!meter) return;
    meter->measure.sum += time;
    meter->measure.unended += time;
}
