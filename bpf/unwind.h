/*
 * Walks a user stack by the tables that the daemon compiles from .eh_frame. Only code addresses
 * come out. Whoever includes this says where the stack is, by defining read_stack_word().
 */
#pragma once

#include "compat.h"

/* These four are the daemon's, and are shared by all sources. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, u32);
    __type(value, struct process_code);
} processes SEC(".maps");

/* Row 0 holds the number of rows. */
struct unwind_table {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct unwind_row));
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(max_entries, MAX_UNWIND_TABLES);
    __type(key, u64);
    __array(values, struct unwind_table);
} unwind_tables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 16 << 10);
} unwind_requests SEC(".maps");

/* Copies of stacks that came before their tables. The daemon's descriptor cannot read them. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_WRONLY);
    __uint(max_entries, STASHES);
    __type(key, u32);
    __type(value, struct stash);
} stashes SEC(".maps");

static __always_inline u32 stash_id(u64 taken_at, u32 slot) {
    return (taken_at * STASHES + slot) & 0x7fffffff;
}

static __always_inline bool read_stack_word(u64 address, u64* word);

static __always_inline bool read_interrupted_registers(struct registers* registers) {
    u64 context = registers->sp;
    return read_stack_word(context + INTERRUPTED_FP, &registers->fp) &&
           read_stack_word(context + INTERRUPTED_SP, &registers->sp) &&
           read_stack_word(context + INTERRUPTED_PC, &registers->pc) &&
           (!HAS_LINK_REGISTER || read_stack_word(context + INTERRUPTED_LINK, &registers->link));
}

struct walk {
    struct registers registers;
    struct process_key process;
    u64 version;
    u64 address_bits;
    u32 depth;
    u32 end;
    u32 exact_pc;         /* not a return address */
    u32 by_frame_pointer; /* whether the last step was */
    u64 frames[MAX_FRAMES + 1];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_SLOTS);
    __type(key, u32);
    __type(value, struct walk);
} walks SEC(".maps");

enum { RULE_CACHE_SLOTS = 4096, NO_MAPPING = -1, NO_TABLE = -2 };

/* A hash's upper half and a rule in one word, so that no reader sees half of each. */
static u64 rule_cache[RULE_CACHE_SLOTS];

union packed_rule {
    struct unwind_rule rule;
    u32 bits;
};

__noinline u64 find_mapping(u32 pid, u64 address) {
    const struct process_code* code = element(&processes, pid);
    u64 low = 0;
    for (u64 step = 128; code && step; step /= 2) {
        u64 next = low + step;
        barrier_var(next);
        if (next < MAX_MAPPINGS && next < code->count && code->mappings[next].start <= address)
            low = next;
    }
    return low;
}

__noinline long search_table(u64 id, u32 offset) {
    void* table = bpf_map_lookup_elem(&unwind_tables, &id);
    const struct unwind_row* row = table ? element(table, 0) : NULL;
    if (!row) return NO_TABLE;
    /* Through memory and without a branch, or the verifier would follow every way that it can go.
     */
    volatile u32 low = 1;
    u32 left = row->offset;
    for (u32 i = 0; i < MAX_ROWS_LOG2 && left > 1; i++) {
        u32 half = left / 2;
        if (!(row = element(table, low + half))) return NO_TABLE;
        low += half & (u32)(((s64)row->offset - offset - 1) >> 63);
        left -= half;
    }
    row = element(table, low);
    return row ? (union packed_rule){row->rule}.bits : NO_TABLE;
}

/* Returns a packed rule, or why there is none. */
__noinline long find_rule(u32 pid, u64 version, u64 address) {
    u64 hash = mix(mix(0x452821e638d01377, version), address);
    u64* cached = &rule_cache[hash % RULE_CACHE_SLOTS];
    u64 entry = *(volatile u64*)cached;
    if ((entry ^ hash) >> 32 == 0) return (u32)entry;

    const struct process_code* code = element(&processes, pid);
    u64 index = find_mapping(pid, address);
    barrier_var(index);
    if (!code || index >= MAX_MAPPINGS) return NO_MAPPING;
    const struct code_mapping* mapping = &code->mappings[index];
    if (address - mapping->start >= mapping->length) return NO_MAPPING;
    long rule = mapping->table
                    ? search_table(mapping->table, address - mapping->start + mapping->offset)
                    : (union packed_rule){{.kind = UNWIND_FRAME_POINTER}}.bits;
    if (rule >= 0) *cached = hash >> 32 << 32 | rule;
    return rule;
}

/* `base` is the register that the CFA came from. */
static __always_inline bool restore_registers(struct registers* at, struct unwind_rule rule,
                                              u64 base, u64 cfa) {
    u64 slot = (rule.from_base ? base : cfa) + rule.fp * WORD;
    if (!HAS_LINK_REGISTER || rule.return_at == RETURN_BELOW_CFA) {
        if (rule.fp == FP_LOST) at->fp = 1;
        return read_stack_word(cfa - WORD, &at->pc) &&
               (rule.fp == FP_LOST || rule.fp == FP_UNCHANGED || read_stack_word(slot, &at->fp));
    }
    if (rule.return_at == RETURN_ABOVE_FP)
        return read_stack_word(slot + WORD, &at->pc) && read_stack_word(slot, &at->fp);
    if (rule.return_at == RETURN_IN_SLOT_FP_LOST) at->fp = 1;
    if (rule.return_at != RETURN_IN_REGISTER) return read_stack_word(slot, &at->pc);
    at->pc = at->link;
    return true;
}

/* Goes to the caller's registers. Returns how the walk stands. */
__noinline u32 apply_rule(u32 scratch_slot, u32 bits) {
    enum { LARGEST_FRAME = 8 << 20 };
    struct walk* walk = element(&walks, scratch_slot);
    if (!walk) return WALK_CUT;
    struct registers* at = &walk->registers;
    struct unwind_rule rule = (union packed_rule){.bits = bits}.rule;
    /* There a frame pointer is anywhere in its frame, so following one loses the stack pointer. */
    if (HAS_LINK_REGISTER && walk->by_frame_pointer && rule.kind == UNWIND_SP) {
        if (rule.return_at != RETURN_ABOVE_FP || at->fp < at->sp) return WALK_CUT;
        at->sp = at->fp - (rule.fp + (rule.from_base ? 0 : rule.cfa)) * WORD;
    }
    /* Only the innermost function can still have its return address in the register. */
    bool is_leaf = HAS_LINK_REGISTER && walk->exact_pc && rule.kind == UNWIND_SP &&
                   rule.return_at == RETURN_IN_REGISTER;
    u64 cfa = (s64)rule.cfa * WORD;
    bool followed_pointers = walk->by_frame_pointer;
    walk->by_frame_pointer = rule.kind == UNWIND_FRAME_POINTER;
    walk->exact_pc = rule.kind == UNWIND_SIGNAL;
    switch (rule.kind) {
        case UNWIND_OUTERMOST:
            return WALK_WHOLE;
        case UNWIND_SIGNAL:
            return read_interrupted_registers(at) ? WALK_GOING : WALK_CUT;
        case UNWIND_SP:
            cfa += at->sp;
            break;
        case UNWIND_FP:
            cfa += at->fp;
            break;
        case UNWIND_PLT:
            cfa = at->sp + (at->pc % PLT_STUB_BYTES >= (u64)rule.cfa ? 2 : 1) * WORD;
            break;
        case UNWIND_AT_SP:
            if (!read_stack_word(at->sp + cfa, &cfa)) return WALK_CUT;
            cfa += WORD;
            break;
        case UNWIND_AT_FP:
            if (!read_stack_word(at->fp + cfa, &cfa) || !read_stack_word(at->fp, &at->fp))
                return WALK_CUT;
            break;
        case UNWIND_FRAME_POINTER:
            /* A chain of them ends with 0. Without a chain, the register could hold anything. */
            if (!at->fp) return followed_pointers ? WALK_WHOLE : WALK_CUT;
            if (at->fp % WORD || at->fp < at->sp) return WALK_CUT;
            cfa = at->fp + 2 * WORD;
            rule = (struct unwind_rule){.fp = -2};
            break;
        default:
            return WALK_CUT;
    }
    /* Go calls C on another stack, so a frame pointer may lead far. */
    if (cfa + is_leaf <= at->sp || (cfa - at->sp > LARGEST_FRAME && !walk->by_frame_pointer) ||
        (HAS_LINK_REGISTER && rule.return_at == RETURN_IN_REGISTER && !is_leaf) ||
        !restore_registers(at, rule, rule.kind == UNWIND_FP ? at->fp : at->sp, cfa))
        return WALK_CUT;
    if (HAS_LINK_REGISTER) at->pc &= walk->address_bits; /* a signature may be in the others */
    at->sp = cfa;
    return WALK_GOING;
}

/* An address is kept only once it is known to be code, and as one inside its instruction. */
__noinline u32 take_step(u32 scratch_slot) {
    struct walk* walk = element(&walks, scratch_slot);
    if (!walk) return WALK_CUT;
    u64 depth = walk->depth;
    u64 address = walk->registers.pc - !walk->exact_pc;
    long rule = find_rule(walk->process.pid, walk->version, address);
    if (rule == NO_MAPPING && depth > 0)
        return walk->end = walk->by_frame_pointer ? WALK_CUT : WALK_NEEDS_TABLE;
    barrier_var(depth);
    if (depth >= MAX_FRAMES) return walk->end = WALK_CUT;
    /* Nothing called the code that a signal handler returns to. */
    walk->frames[depth] =
        (union packed_rule){.bits = rule}.rule.kind == UNWIND_SIGNAL ? walk->registers.pc : address;
    walk->depth++;
    return walk->end = rule < 0 ? WALK_NEEDS_TABLE : apply_rule(scratch_slot, rule);
}

__noinline int step_until_end(u32 scratch_slot) {
    for (u32 i = 0; i <= MAX_FRAMES && take_step(scratch_slot) == WALK_GOING; i++) continue;
    return 0;
}

static __always_inline const struct process_code* code_of(const struct process_key* process) {
    const struct process_code* code = element(&processes, process->pid);
    return code && code->image == process->image ? code : NULL;
}

/* Before step_until_end(), which goes from `registers` and fills in `frames`, `depth` and `end`. */
static __always_inline void start_walk(struct walk* walk, const struct process_code* code) {
    walk->exact_pc = true;
    walk->depth = walk->by_frame_pointer = 0;
    walk->version = code->version;
    walk->address_bits = code->address_bits;
    walk->end = WALK_GOING;
}
