/* The process trees that `iolens record -- COMMAND` has marked. */
#pragma once

#include "source.h"

enum { MAX_TREE_DEPTH = 32 };

/* The id of the tree that this task's process is the root of, or 0. */
__noinline u32 tree_rooted_at(u64 address) {
    struct task_struct* task = (void*)address;
    u32 on_host = BPF_CORE_READ(task, tgid);
    struct pid* pid = BPF_CORE_READ(task, group_leader, thread_pid);
    u32 level = BPF_CORE_READ(pid, level);
    u32 inside = 0, namespace = 0;
    if (level) {
        struct upid* innermost = (void*)pid + bpf_core_field_offset(struct pid, numbers) +
                                 (u64)level * bpf_core_type_size(struct upid);
        inside = BPF_CORE_READ(innermost, nr);
        namespace = BPF_CORE_READ(innermost, ns, ns.inum);
    }
    for (u32 i = 0; i < MAX_TREES && control.trees[i].id; i++) {
        const volatile struct tree* tree = &control.trees[i];
        if (tree->pid_namespace ? tree->pid_namespace == namespace && tree->pid == inside
                                : tree->pid == on_host)
            return tree->id;
    }
    return 0;
}

/* The tree of the nearest ancestor that a client is recording, or 0. */
__noinline u32 find_recorded_ancestor(u64 address) {
    struct task_struct* task = (void*)address;
    for (u32 depth = 0; depth < MAX_TREE_DEPTH && BPF_CORE_READ(task, tgid) > 1; depth++) {
        u32 tree = tree_rooted_at((u64)task);
        if (tree) return tree;
        task = BPF_CORE_READ(task, real_parent);
    }
    return 0;
}

static __always_inline u32 recorded_tree_of(struct task_struct* task) {
    return control.trees[0].id ? find_recorded_ancestor(address_of(task)) : 0;
}

static __always_inline u32 recorded_tree(void) {
    return control.trees[0].id ? find_recorded_ancestor(bpf_get_current_task()) : 0;
}
