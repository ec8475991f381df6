/*
 * Decides which events get a stack. Each budget takes about control.stack_quota of them a second:
 * all at low rates, a random subset at high rates.
 *
 * A CPU's events are laid end to end by size and cut into strides, and the event under one random
 * point of each stride stands for all of it. That is as unbiased as a draw for each event, but a
 * run of like events is off by a stride or so, not by the root of their number.
 */
#pragma once

#include "tree.h"

enum { BUDGET_SLOTS = 2048, BUDGET_PROBES = 8, COUNTDOWNS = 128, MAX_STRIDE = 1 << 30 };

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

/* One CPU's way to its next point. Keys that share one start it anew, which biases nothing. */
struct countdown {
    u32 tag; /* of the key and the epoch */
    u32 stride;
    u32 to_point;
    u32 past_point; /* to the end of its stride */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, COUNTDOWNS);
    __type(key, u32);
    __type(value, struct countdown);
} countdowns SEC(".maps");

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

static __always_inline u32 countdown_tag(u64 key) {
    return key + (key >> 32) + control.epoch;
}

static __always_inline u32 random_below(u64 bound) {
    return bpf_get_prandom_u32() * bound >> 32;
}

static __always_inline void place_next_point(struct countdown* countdown, u32 stride) {
    u32 point = random_below(stride);
    countdown->stride = stride;
    countdown->to_point += countdown->past_point + point;
    countdown->past_point = stride - point;
}

static __always_inline void charge_budget(struct budget* budget, u32 mass) {
    budget->mass += mass;
    if (++budget->taken < budget->tighten_at || budget->stride >= MAX_STRIDE) return;
    budget->stride *= 2; /* a burst: do not wait for the next epoch */
    budget->tighten_at = budget->taken + control.stack_quota / 4;
}

/* For an event that its countdown cannot rule out. */
__noinline u32 weigh_event(u64 key, u64 size) {
    struct countdown* countdown = element(&countdowns, key % COUNTDOWNS);
    struct budget* budget = element(&budgets, renew_budget(key));
    if (!countdown || !budget) return 0;
    u32 stride = budget->stride;
    if (size >= stride) {
        charge_budget(budget, stride);
        return 1;
    }
    if (countdown->tag != countdown_tag(key)) {
        *countdown = (struct countdown){.tag = countdown_tag(key)};
        place_next_point(countdown, stride);
    }
    u64 mass = 0;
    for (u32 point = 0; point < 2 && countdown->to_point < size; point++) {
        mass += countdown->stride;
        charge_budget(budget, countdown->stride);
        place_next_point(countdown, budget->stride);
    }
    countdown->to_point = countdown->to_point > size ? countdown->to_point - size : 0;
    return mass ? (mass + random_below(size)) / size : 0;
}

/*
 * Returns the event's weight if it gets a stack, or 0. The chance grows with `size`: pass 1 to
 * treat events alike, or a wait's microseconds so that a long one is never missed.
 */
static __always_inline u32 spend_budget_of(u32 tree, u64 key, u64 size) {
    key += tree; /* a busy neighbour must not thin out a recorded command */
    struct countdown* countdown = element(&countdowns, key % COUNTDOWNS);
    if (!countdown || countdown->tag != countdown_tag(key) || size > countdown->to_point ||
        size >= countdown->stride)
        return weigh_event(key, size);
    countdown->to_point -= size;
    return 0;
}

/* For an event of the current task. */
static __always_inline u32 spend_budget(u64 key, u64 size) {
    return spend_budget_of(recorded_tree(), key, size);
}
