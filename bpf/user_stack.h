/*
 * The current task's user stack. Where a table is missing, the daemon is asked for it, and the
 * stack is copied, to be walked later by late_unwind.bpf.c.
 */
#pragma once

#include "unwind.h"

enum { ASKED_SLOTS = 256, LEAST_PAGE_BYTES = 4096 };
#define ASK_EVERY_NS 4000000

static u64 asked_at[ASKED_SLOTS];

static __always_inline bool read_stack_word(u64 address, u64* word) {
    return bpf_probe_read_user(word, WORD, (void*)address) == 0;
}

static __always_inline struct process_key key_of(struct task_struct* task) {
    struct task_struct* leader = OF_TASK(task, group_leader);
    return (struct process_key){
        .image = OF_TASK(leader, start_time) + OF_TASK(leader, self_exec_id),
        .code_end = OF_TASK(task, mm, end_code),
        .pid = OF_TASK(task, tgid)};
}

/* The ring takes a spinlock, so a hook that can run under one of BPF's must not ask. */
__noinline int ask_for_tables(u64 address) {
    struct task_struct* task = current_task();
    u64* last = &asked_at[(u32)OF_TASK(task, tgid) % ASKED_SLOTS];
    u64 now = bpf_ktime_get_ns();
    if (now - *last < ASK_EVERY_NS) return 0;
    *last = now;
    struct unwind_request request = {key_of(task), address, OF_TASK(task, mm, exec_vm)};
    return bpf_ringbuf_output(&unwind_requests, &request, sizeof request, 0);
}

/* Returns whether the daemon knows the process's present mappings. */
__noinline int start_user_walk(u32 scratch_slot) {
    struct walk* walk = element(&walks, scratch_slot);
    if (!walk) return 0;
    struct task_struct* task = current_task();
    bool native = read_user_registers(task, &walk->registers);
    walk->process = key_of(task);
    const struct process_code* code = code_of(&walk->process);
    bool current = code && code->code_pages == OF_TASK(task, mm, exec_vm);
    /* Until it runs exec, a child has its parent's code. */
    struct task_struct* parent = OF_TASK(task, real_parent);
    if (!code && OF_TASK(task, self_exec_id) == OF_TASK(parent, self_exec_id) &&
        OF_TASK(task, mm, start_code) == OF_TASK(parent, mm, start_code)) {
        struct process_key its = key_of(parent);
        if ((code = code_of(&its))) walk->process = its;
    }

    walk->frames[0] = walk->registers.pc;
    walk->depth = 1;
    walk->end = code ? WALK_CUT : WALK_NEEDS_TABLE;
    walk->exact_pc = true;
    if (code && native) start_walk(walk, code);
    return current;
}

/* Fills in `frames`, `depth`, `end`, and the process whose mappings they are in. */
static __always_inline void walk_user_stack(u32 scratch_slot, const struct walk* walk,
                                            bool may_ask) {
    bool current = start_user_walk(scratch_slot);
    if (walk->end == WALK_GOING) step_until_end(scratch_slot);
    if (may_ask && (!current || walk->end == WALK_NEEDS_TABLE))
        ask_for_tables(walk->registers.pc - !walk->exact_pc);
}

__noinline int fill_stash(u32 slot) {
    struct stash* stash = element(&stashes, slot);
    struct registers registers;
    if (!stash || !read_user_registers(current_task(), &registers)) return false;
    _Static_assert(sizeof registers <= sizeof stash->registers, "they do not fit");
    __builtin_memcpy(stash->registers, &registers, sizeof registers);
    stash->start = registers.sp & -(u64)LEAST_PAGE_BYTES;
    stash->size = 0;
    for (u32 at = 0; at < STASH_BYTES; at += LEAST_PAGE_BYTES) {
        if (bpf_probe_read_user(stash->bytes + at, LEAST_PAGE_BYTES, (void*)stash->start + at))
            break;
        stash->size = at + LEAST_PAGE_BYTES;
    }
    return true;
}

/* Returns the copy's id, or 0. One process can take only a few of the slots. */
__noinline u32 stash_user_stack(u32 scratch_slot) {
    enum { PROBES = 8 };
    const struct walk* walk = element(&walks, scratch_slot);
    if (!walk) return 0;
    u64 now = bpf_ktime_get_ns();
    for (u32 probe = 0; probe < PROBES; probe++) {
        u32 slot = (mix(0, walk->process.pid) + probe) % STASHES;
        struct stash* stash = element(&stashes, slot);
        if (!stash || stash->taken_at || compare_and_swap(&stash->taken_at, 0, now)) continue;
        stash->process = walk->process;
        return fill_stash(slot) ? stash_id(now, slot) : 0;
    }
    return 0;
}
