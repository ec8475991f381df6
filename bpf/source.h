/* The ground that every source stands on: its settings, hashing and loss counters. */
#pragma once

#include <vmlinux.h>

#include "abi.h"
#include "atomic.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct limits limits SEC(".rodata.limits") = {};
volatile struct control control SEC(".data.control") = {.epoch = 2, .stack_quota = 100};

#define ARRAY_OF(element, entries)     \
    __uint(type, BPF_MAP_TYPE_ARRAY);  \
    __uint(map_flags, BPF_F_MMAPABLE); \
    __uint(max_entries, entries);      \
    __uint(key_size, sizeof(u32));     \
    __uint(value_size, sizeof(element))

#define SIZED_AT_LOAD 1

#ifndef SCRATCH_SLOTS
#define SCRATCH_SLOTS 4
#endif

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct losses);
} losses SEC(".maps");

static __always_inline void* element(void* array, u32 index) {
    return bpf_map_lookup_elem(array, &index);
}

static __always_inline void* pointer_at(const void* array, u32 index) {
    void* pointer = NULL;
    bpf_probe_read_kernel(&pointer, sizeof pointer, array + (u64)index * sizeof pointer);
    return pointer;
}

static __always_inline u64 word_at(u64 address) {
    return (u64)pointer_at((void*)address, 0);
}

/* The clock is not quite monotonic across CPUs. */
static __always_inline u64 time_between(u64 start, u64 end) {
    return end > start ? end - start : 0;
}

static __always_inline void note_loss(u32 table, enum loss cause) {
    struct losses* here = element(&losses, 0);
    if (!here) return;
    barrier_var(table); /* keeps the bound next to its use, where old verifiers can follow it */
    add_atomically(&here->count[table % MAX_TABLES][cause], 1);
}

static __always_inline u64 hash_series(const struct series* series) {
    u64 rest = (u64)series->detail << 32 | (u32)series->op << 16 | series->table;
    return mix(mix(0x243f6a8885a308d3, series->subject), rest);
}

/*
 * The tables are arrays with open addressing, not BPF hashes: they take no lock, so any context
 * may write to them, and the daemon drains them through mmap. A slot starts with its key, which is
 * an odd 64-bit hash.
 */
enum { MAX_PROBES = 16 };

static __always_inline u32 slot_index(u64 key, u32 probe, u32 slots) {
    u32 step = (key >> 1) | 1;
    return (control.generation & 1) * slots + (((key >> 32) + probe * step) & (slots - 1));
}

enum { NO_SLOT = 0x7fffffff, FRESH_SLOT = 1u << 31 };

/*
 * Returns the index of the key's slot, with FRESH_SLOT if this call claimed it, or NO_SLOT if the
 * table is full. Call it from one global function for each table, which the verifier then walks
 * once.
 */
static __always_inline u32 claim_slot(void* table, u32 slots, u64 key) {
    for (u32 probe = 0; probe < MAX_PROBES; probe++) {
        u32 index = slot_index(key, probe, slots);
        u64* slot = element(table, index);
        if (!slot) break;
        u64 owner = *slot ?: compare_and_swap(slot, 0, key);
        if (!owner) return index | FRESH_SLOT;
        if (owner == key) return index;
    }
    return NO_SLOT;
}
