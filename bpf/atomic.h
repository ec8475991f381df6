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
/* Of something that only fills up. Returns where the part starts, or -1. */
#define reserve_part __sync_fetch_and_add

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

/* False if it stops waiting: the other may have been interrupted, or its virtual CPU stopped. */
__noinline int take_turn(u32 turn) {
    enum { ATTEMPTS = 64 };
    barrier_var(turn);
    volatile u64* takers = &turns[turn % TURNS].takers;
    for (u32 i = 0; i < ATTEMPTS; i++) {
        add_atomically(takers, 1);
        if (*takers == 1) return true;
        add_atomically(takers, -1);
        bpf_get_prandom_u32(); /* a pause */
    }
    add_atomically(takers, 1);
    return false;
}

/* Adds `change`, which may use `found` and `alone`, so that no simultaneous addition is lost. */
#define CHANGE_IN_TURN(word, change, result)                               \
    ({                                                                     \
        volatile typeof(*(word))* changed = (word);                        \
        bool __attribute__((unused)) alone = take_turn(turn_for(changed)); \
        typeof(*(word)) found = *changed;                                  \
        add_atomically(changed, change);                                   \
        add_atomically(&turns[turn_for(changed)].takers, -1);              \
        result;                                                            \
    })

/* Out of turn, a free word is not claimed, since two owners would mix their rows. Others go ahead.
 */
#define compare_and_swap(word, expected, wanted)                                         \
    CHANGE_IN_TURN(word, found == (expected) && (alone || found) ? (wanted) - found : 0, \
                   alone || found ? found : ~found)
#define exchange(word, wanted) CHANGE_IN_TURN(word, (wanted) - found, found)

/* Where another adds at the same time, neither knows which part is its own, and both are left
 * unused. */
static __always_inline u64 reserve_part(volatile u64* used, u64 size) {
    enum { ATTEMPTS = 3 };
    for (u32 i = 0; i < ATTEMPTS; i++) {
        u64 before = *used;
        add_atomically(used, size);
        if (*used == before + size) return before;
    }
    return -1;
}

#endif
