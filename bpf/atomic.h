/* Atomic operations on words in maps. All but add_atomically() are full barriers. */
#pragma once

#include "dialect.h"

/* The amount is hidden from clang, which would add a zero by an instruction that 5.10 lacks. */
#define add_atomically(word, amount)                             \
    ({                                                           \
        u64 added = (amount);                                    \
        barrier_var(added);                                      \
        (void)__atomic_fetch_add(word, added, __ATOMIC_RELAXED); \
    })

#ifndef BASIC_BPF

#define compare_and_swap __sync_val_compare_and_swap
#define exchange __sync_lock_test_and_set
#define fetch_and_add __sync_fetch_and_add

#else

/*
 * Linux 5.10 can only add, and does not say to what. That is enough to take turns: whoever adds one
 * and then reads one is alone.
 */
enum { TURNS = 256 };

static struct {
    volatile u64 takers;
    u64 rest_of_cache_line[7];
} turns[TURNS];

static __always_inline u32 turn_for(const volatile void* word) {
    return low_half((const void*)word) * 0x9e3779b1 >> 24;
}

/* It goes ahead after a few microseconds: the other may be the hook that this one interrupted. */
__noinline int take_turn(u32 turn) {
    enum { ATTEMPTS = 64 };
    barrier_var(turn);
    volatile u64* takers = &turns[turn % TURNS].takers;
    for (u32 i = 0; i < ATTEMPTS; i++) {
        add_atomically(takers, 1);
        if (*takers == 1) return 0;
        add_atomically(takers, -1);
        bpf_get_prandom_u32(); /* a pause */
    }
    add_atomically(takers, 1);
    return 0;
}

/* Adds `change`, which may use `found`, so that a simultaneous add_atomically() is not lost. */
#define CHANGE_IN_TURN(word, change)                          \
    ({                                                        \
        volatile typeof(*(word))* changed = (word);           \
        take_turn(turn_for(changed));                         \
        typeof(*(word)) found = *changed;                     \
        add_atomically(changed, change);                      \
        add_atomically(&turns[turn_for(changed)].takers, -1); \
        found;                                                \
    })

#define compare_and_swap(word, expected, wanted) \
    CHANGE_IN_TURN(word, found == (expected) ? (wanted) - found : 0)
#define exchange(word, wanted) CHANGE_IN_TURN(word, (wanted) - found)
#define fetch_and_add(word, amount) CHANGE_IN_TURN(word, amount)

#endif
