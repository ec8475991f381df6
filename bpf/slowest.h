/* Keeps the slowest operations of each generation, sampled or not. */
#pragma once

#include "arch/arch.h"

struct {
    ARRAY_OF(struct slowest, 2 * SLOW_GROUPS);
} slowest SEC(".maps");

#define BEING_WRITTEN (~0ULL)

/* Groups keep a slow disk, or a call that always waits long, from hiding all the others. */
static __always_inline u32 slow_group(u32 key) {
    return (control.generation & 1) * SLOW_GROUPS + key % SLOW_GROUPS;
}

static __always_inline bool is_slow(u32 group, u64 duration) {
    struct slowest* kept = element(&slowest, group);
    return kept && duration > kept->floor;
}

/* Without branches, which would multiply the verifier's paths. */
__noinline u64 fastest_place(u32 group) {
    enum { PLACE_BITS = 4 };
    struct slowest* kept = element(&slowest, group);
    u64 least = ~0ULL >> 1;
    for (u32 i = 0; kept && i < SLOWEST_KEPT; i++) {
        s64 excess = least - ((kept->duration[i] << PLACE_BITS | i) & ~0ULL >> 1);
        s64 negative = excess >> 63;
        barrier_var(negative);
        least -= excess & ~negative;
    }
    return least % (1 << PLACE_BITS);
}

/* Takes the place of a faster one, and returns it, or SLOWEST_KEPT. */
__noinline u64 claim_slow_place(u32 group, u64 duration) {
    enum { ATTEMPTS = 4 };
    struct slowest* kept = element(&slowest, group);
    for (u32 i = 0; kept && i < ATTEMPTS; i++) {
        u64 place = fastest_place(group);
        if (place >= SLOWEST_KEPT) break;
        u64 faster = kept->duration[place];
        if (faster >= duration) break;
        if (compare_and_swap(&kept->duration[place], faster, BEING_WRITTEN) == faster) return place;
    }
    return SLOWEST_KEPT;
}

/* `file` may be NULL. */
__takes_pointers int keep_slow(u32 group, const struct ticket* seen, u64 duration, s64 offset,
                               const struct file_name* file) {
    struct slowest* kept = element(&slowest, group);
    if (!kept || !seen) return 0;
    u64 place = claim_slow_place(group, duration);
    if (place >= SLOWEST_KEPT) return 0;
    struct slow_operation* slow = &kept->operation[place];
    slow->series = seen->series;
    slow->origin = seen->origin;
    slow->started = seen->started;
    slow->offset = offset;
    slow->bytes = seen->bytes;
    slow->failed = seen->failed;
    slow->file.kind = NO_FILE;
    if (file) bpf_probe_read_kernel(&slow->file, sizeof *file, file);
    order_accesses();
    kept->duration[place] = duration;

    place = fastest_place(group);
    u64 floor = place < SLOWEST_KEPT ? kept->duration[place] : 0;
    if (floor != BEING_WRITTEN) kept->floor = floor;
    return 0;
}
