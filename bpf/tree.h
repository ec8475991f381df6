/* The process trees that `iolens record -- COMMAND` has marked. */
#pragma once

#include "source.h"

enum { MAX_TREE_DEPTH = 32 };

/* The nearest ancestor that a client is recording, or 0. */
__noinline u32 find_recorded_ancestor(void) {
    struct task_struct* task = bpf_get_current_task_btf();
    for (u32 depth = 0; depth < MAX_TREE_DEPTH && task->tgid > 1; depth++) {
        for (u32 i = 0; i < MAX_TREES; i++)
            if (control.trees[i] == (u32)task->tgid) return task->tgid;
        task = task->real_parent;
    }
    return 0;
}

static __always_inline u32 recorded_tree(void) {
    return control.trees[0] ? find_recorded_ancestor() : 0;
}
