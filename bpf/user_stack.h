/*
 * The current task's user stack. Where a table is missing, the daemon is asked for it, and the
 * stack is copied, to be walked later by late_unwind.bpf.c.
 */
#pragma once

#include "unwind.h"

enum { ASKED_SLOTS = 256 };
#define ASK_EVERY_NS 4000000

static u64 asked_at[ASKED_SLOTS];

static __always_inline bool read_stack_word(u64 address, u64* word) {
    return bpf_probe_read_user(word, WORD, (void*)address) == 0;
}

static __always_inline struct process_key key_of(struct task_struct* task) {
    struct task_struct* leader = task->group_leader;
    return (struct process_key){.image = leader->start_time + leader->self_exec_id,
                                .code_end = task->mm->end_code,
                                .pid = task->tgid};
}

/* The ring takes a spinlock, so a hook that can run under one of BPF's must not ask. */
static __always_inline void ask_for_tables(struct task_struct* task, u64 address) {
    u64* last = &asked_at[(u32)task->tgid % ASKED_SLOTS];
    u64 now = bpf_ktime_get_ns();
    if (now - *last < ASK_EVERY_NS) return;
    *last = now;
    struct unwind_request request = {key_of(task), address, task->mm->exec_vm};
    bpf_ringbuf_output(&unwind_requests, &request, sizeof request, 0);
}

/* Fills in `frames`, `depth`, `end`, and the process whose mappings they are in. */
__noinline int walk_user_stack(struct walk* walk, u32 may_ask) {
    if (!walk) return 0;
    struct task_struct* task = bpf_get_current_task_btf();
    bool native = read_user_registers(task, &walk->registers);
    walk->process = key_of(task);
    const struct process_code* code = code_of(&walk->process);
    bool current = code && code->code_pages == task->mm->exec_vm;
    /* Until it runs exec, a child has its parent's code. */
    struct task_struct* parent = task->real_parent;
    if (!code && task->self_exec_id == parent->self_exec_id &&
        task->mm->start_code == parent->mm->start_code) {
        struct process_key its = key_of(parent);
        if ((code = code_of(&its))) walk->process = its;
    }

    walk->frames[0] = walk->registers.pc;
    walk->depth = 1;
    walk->end = code ? WALK_CUT : WALK_NEEDS_TABLE;
    walk->exact_pc = true;
    if (code && native) walk_stack(walk, code);
    if (may_ask && (!current || walk->end == WALK_NEEDS_TABLE))
        ask_for_tables(task, walk->registers.pc - !walk->exact_pc);
    return 0;
}

__noinline int fill_stash(u32 slot) {
    struct stash* stash = element(&stashes, slot);
    struct registers registers;
    if (!stash || !read_user_registers(bpf_get_current_task_btf(), &registers)) return false;
    _Static_assert(sizeof registers <= sizeof stash->registers, "they do not fit");
    __builtin_memcpy(stash->registers, &registers, sizeof registers);
    stash->start = registers.sp & -(u64)PAGE_BYTES;
    stash->size = 0;
    for (u32 at = 0; at < STASH_BYTES; at += PAGE_BYTES) {
        if (bpf_probe_read_user(stash->bytes + at, PAGE_BYTES, (void*)stash->start + at)) break;
        stash->size = at + PAGE_BYTES;
    }
    return true;
}

/* Returns the copy's id, or 0. One process can take only a few of the slots. */
__noinline u32 stash_user_stack(const struct walk* walk) {
    enum { PROBES = 8 };
    if (!walk) return 0;
    u64 now = bpf_ktime_get_ns();
    for (u32 probe = 0; probe < PROBES; probe++) {
        u32 slot = (mix(0, walk->process.pid) + probe) % STASHES;
        struct stash* stash = element(&stashes, slot);
        if (!stash || stash->taken_at || __sync_val_compare_and_swap(&stash->taken_at, 0, now))
            continue;
        stash->process = walk->process;
        return fill_stash(slot) ? stash_id(now, slot) : 0;
    }
    return 0;
}
