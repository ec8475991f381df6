/* The process trees that `iolens record -- COMMAND` has marked. */
#pragma once

#include "source.h"

enum { MAX_TREE_DEPTH = 32 };

/* The nearest ancestor that a client is recording, or 0. */
__noinline u32 find_recorded_ancestor(u64 address) {
    struct task_struct* task = (void*)address;
    for (u32 depth = 0; depth < MAX_TREE_DEPTH; depth++) {
        u32 process = BPF_CORE_READ(task, tgid);
        if (process <= 1) break;
        for (u32 i = 0; i < MAX_TREES; i++)
            if (control.trees[i] == process) return process;
        task = BPF_CORE_READ(task, real_parent);
    }
    return 0;
}

static __always_inline u32 recorded_tree_of(struct task_struct* task) {
    return control.trees[0] ? find_recorded_ancestor(address_of(task)) : 0;
}

static __always_inline u32 recorded_tree(void) {
    return control.trees[0] ? find_recorded_ancestor(bpf_get_current_task()) : 0;
}
