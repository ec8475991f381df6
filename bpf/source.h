/* The ground that every source stands on: its settings, hashing and loss counters. */
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "abi.h"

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

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct losses);
} losses SEC(".maps");

static __always_inline void* element(void* array, u32 index) {
    return bpf_map_lookup_elem(array, &index);
}

/* The verifier lets no pointer become a number, except through memory. */
static __always_inline u64 address_of(const void* object) {
    u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &object);
    return address;
}

/* Half of a pointer is a number. */
static __always_inline u32 low_half(const void* object) {
    u32 low;
    asm("%0 = %1" : "=w"(low) : "w"((u32)(u64)object));
    return low;
}

/* The clock is not quite monotonic across CPUs. */
static __always_inline u64 time_between(u64 start, u64 end) {
    return end > start ? end - start : 0;
}

static __always_inline void note_loss(u32 table, enum loss cause) {
    struct losses* here = element(&losses, 0);
    if (!here) return;
    barrier_var(table); /* keeps the bound next to its use, where old verifiers can follow it */
    __sync_fetch_and_add(&here->count[table % MAX_TABLES][cause], 1);
}

static __always_inline u64 mix(u64 hash, u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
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

enum { NO_SLOT = 0x7fffffff };

/*
 * Returns the index of the key's slot, or NO_SLOT if the table is full. Sets *fresh if this call
 * claimed it. Call it from one global function for each table, which the verifier then walks once.
 */
static __always_inline u32 claim_slot(void* table, u32 slots, u64 key, bool* fresh) {
    for (u32 probe = 0; probe < MAX_PROBES; probe++) {
        u32 index = slot_index(key, probe, slots);
        u64* slot = element(table, index);
        if (!slot) break;
        u64 owner = *slot ?: __sync_val_compare_and_swap(slot, 0, key);
        *fresh = !owner;
        if (!owner || owner == key) return index;
    }
    return NO_SLOT;
}
