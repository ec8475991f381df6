/*
 * Which lock an address is. The daemon knows from BTF where structures keep their locks, and which
 * of their pointers lead back to them; a lock is in a structure if that pointer does.
 */
#pragma once

#include "common.h"

struct lock_patterns patterns SEC(".data.patterns") = {};

__noinline int fits_pattern(u64 lock, u64 index) {
    if (index >= MAX_LOCK_PATTERNS) return false;
    const struct lock_pattern* pattern = &patterns.pattern[index];
    u64 object = lock - pattern->lock;
    u64 found = word_at(object + pattern->via[0]);
    if (found && pattern->via[1] != NO_OFFSET) found = word_at(found + pattern->via[1]);
    if (!found) return false;
    return found ==
           (pattern->back_is_pointer ? word_at(object + pattern->back) : object + pattern->back);
}

/* Returns the index of the lock's pattern plus one, or 0. */
__noinline u32 find_pattern(u64 lock, u32 spins) {
    for (u64 i = 0; i < MAX_LOCK_PATTERNS && i < patterns.count; i++)
        if (patterns.pattern[i].spins == spins && fits_pattern(lock, i)) return i + 1;
    return 0;
}

/* Fills a scratch slot's note, for the capture that follows. It reads, and takes no lock. */
__noinline int note_lock(u32 scratch_slot, u64 lock, u32 spins) {
    struct capture* capture = element(&scratch, scratch_slot);
    if (!capture) return 0;
    struct lock_note* note = &capture->note;
    __builtin_memset(note, 0, sizeof *note);
    blank_name(scratch_slot);
    u64 index = (note->pattern = find_pattern(lock, spins)) - 1ULL;
    /* Thousands of spinlocks can share a stack, and their addresses would log it once for each. */
    if (!note->pattern && (!spins || is_static_address(lock))) note->address = lock;
    barrier_var(index);
    if (index >= MAX_LOCK_PATTERNS) return 0;
    const struct lock_pattern* pattern = &patterns.pattern[index];
    u64 object = lock - pattern->lock;
    if (pattern->disk != NO_OFFSET)
        bpf_probe_read_kernel_str(note->disk, NAME_SIZE, (void*)(object + pattern->disk));
    if (pattern->inode == NO_OFFSET) return 0;

    struct inode* inode = (void*)(object + pattern->inode);
    BPF_CORE_READ_STR_INTO(&note->disk, inode, i_sb, s_id);
    return name_within_file_system(scratch_slot, (u64)inode);
}

/* As capture_origin(), with the lock's identity. `holder` is a comm, or NULL. */
static __always_inline void capture_lock(void* ctx, struct ticket* ticket, u64 lock,
                                         const char* holder, struct capture_request request) {
    struct capture* capture = element(&scratch, request.scratch_slot);
    if (!capture) return;
    note_lock(request.scratch_slot, lock, is_spinning(ticket->series.op));
    if (holder) __builtin_memcpy(capture->note.holder, holder, COMM_SIZE);
    request.table = ticket->series.table;
    request.names_file = true;
    ticket->origin = capture_origin(ctx, request);
}

static __always_inline void maybe_capture_lock(void* ctx, struct ticket* ticket, u64 size, u64 lock,
                                               const char* holder, struct capture_request request) {
    ticket->weight = spend_budget(hash_series(&ticket->series), size);
    if (ticket->weight) capture_lock(ctx, ticket, lock, holder, request);
}
