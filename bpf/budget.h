/*
 * Decides which events get a stack. Each budget takes about control.stack_quota of them a second:
 * all at low rates, a random subset at high rates. An event taken with probability 1/w weighs w,
 * and w depends only on the past and on the event's size, so estimates are unbiased.
 */
#pragma once

#include "tree.h"

enum { BUDGET_SLOTS = 2048, BUDGET_PROBES = 8, MAX_STRIDE = 1 << 30 };

/*
 * Shared by all CPUs, so that a device driven from one CPU gets the whole quota. It is written only
 * when a stack is taken. Races can misjudge the stride, but never the weight that goes with it.
 */
struct budget {
    u64 key;
    u64 mass; /* the size that this epoch's samples stand for */
    u32 epoch;
    u32 stride; /* one stack per this much size */
    u32 taken;
    u32 tighten_at;
};

struct {
    ARRAY_OF(struct budget, BUDGET_SLOTS);
} budgets SEC(".maps");

static __always_inline void start_epoch(struct budget* budget, u64 key) {
    u32 quota = control.stack_quota;
    bool steady = budget->key == key && control.epoch - budget->epoch == 1;
    u64 stride = steady ? (budget->mass + quota - 1) / quota : 1;
    *budget = (struct budget){
        .key = key,
        .epoch = control.epoch,
        .stride = stride > MAX_STRIDE ? MAX_STRIDE : stride ?: 1,
        .tighten_at = quota + quota / 2,
    };
}

/* Returns the index of the key's budget for this epoch. In a full table, keys share one. */
__noinline u32 renew_budget(u64 key) {
    u32 spare = BUDGET_SLOTS;
    for (u32 probe = 0; probe < BUDGET_PROBES; probe++) {
        u32 index = (key + probe) % BUDGET_SLOTS;
        struct budget* budget = element(&budgets, index);
        if (!budget) break;
        if (budget->key == key) {
            if (budget->epoch != control.epoch) start_epoch(budget, key);
            return index;
        }
        if (spare == BUDGET_SLOTS && control.epoch - budget->epoch > 1) spare = index;
    }
    struct budget* budget = element(&budgets, spare);
    if (!budget) return key % BUDGET_SLOTS;
    start_epoch(budget, key);
    return spare;
}

/*
 * Returns the event's weight if it gets a stack, or 0. The chance grows with `size`: pass 1 to
 * treat events alike, or a wait's microseconds so that a long one is never missed.
 */
static __always_inline u32 spend_budget_of(u32 tree, u64 key, u64 size) {
    key += tree; /* a busy neighbour must not thin out a recorded command */
    struct budget* budget = element(&budgets, key % BUDGET_SLOTS);
    if (!budget || budget->key != key || budget->epoch != control.epoch)
        budget = element(&budgets, renew_budget(key));
    if (!budget) return 0;

    u64 stride = budget->stride;
    u64 draw = bpf_get_prandom_u32();
    if (draw * stride >> 32 >= size) return 0; /* most of the next, without its division */
    u32 weight = (stride + size - 1) / size ?: 1;
    if (draw * weight >> 32) return 0;

    budget->mass += stride;
    if (++budget->taken >= budget->tighten_at && stride < MAX_STRIDE) {
        /* A burst: do not wait for the next epoch. */
        budget->stride = stride * 2;
        budget->tighten_at = budget->taken + control.stack_quota / 4;
    }
    return weight;
}

/* For an event of the current task. */
static __always_inline u32 spend_budget(u64 key, u64 size) {
    return spend_budget_of(recorded_tree(), key, size);
}
