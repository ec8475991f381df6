/* Walks the stacks that came before their tables. The daemon runs these programs itself. */
#define SCRATCH_SLOTS 1

#include "unwind.h"

struct late_walk late SEC(".data.late") = {};

static __always_inline bool read_stack_word(u64 address, u64* word) {
    const struct stash* stash = element(&stashes, late.stash % STASHES);
    if (!stash) return false;
    u64 offset = address - stash->start;
    if (offset >= stash->size) return false;
    barrier_var(offset);
    return offset <= STASH_BYTES - WORD &&
           bpf_probe_read_kernel(word, WORD, stash->bytes + offset) == 0;
}

SEC("raw_tp")
int walk_stash(void* ctx) {
    u32 slot = late.stash % STASHES;
    const struct stash* stash = element(&stashes, slot);
    const struct process_code* code = stash ? code_of(&stash->process) : NULL;
    late.depth = 0;
    late.end = WALK_CUT;
    struct walk* walk = element(&walks, 0);
    if (!walk || !code || stash_id(stash->taken_at, slot) != late.stash) return 0;
    __builtin_memcpy(&walk->registers, stash->registers, sizeof walk->registers);
    walk->process = stash->process;
    start_walk(walk, code);
    step_until_end(0);
    bpf_probe_read_kernel(late.frames, sizeof late.frames, walk->frames);
    late.depth = walk->depth;
    late.end = walk->end;
    return 0;
}

SEC("raw_tp")
int free_stashes(void* ctx) {
    for (u32 slot = 0; slot < STASHES; slot++) {
        struct stash* stash = element(&stashes, slot);
        if (!stash || !stash->taken_at) continue;
        /* Two sources' basic programs can each add their time to a free one. */
        u64 taken_at = stash->taken_at;
        if (taken_at <= late.free_before || taken_at > bpf_ktime_get_ns()) stash->taken_at = 0;
    }
    return 0;
}
