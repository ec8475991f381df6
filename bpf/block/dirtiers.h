/*
 * Who dirtied the files that a kernel worker writes back, and by what path. The hook runs when a
 * clean inode becomes dirty, and not for each write.
 */
#pragma once

#include "../files/pages.h"

struct dirtier {
    u64 inode;
    u32 number; /* an inode's memory is reused */
    u32 pid;
    struct place place; /* holds no reference: check it before use */
    u64 root;
    char comm[COMM_SIZE];
} __attribute__((aligned(64)));

enum { DIRTIER_SLOTS = 8192 };

struct {
    ARRAY_OF(struct dirtier, DIRTIER_SLOTS);
} dirtiers SEC(".maps");

static __always_inline struct dirtier* dirtier_slot(u64 inode) {
    return element(&dirtiers, mix(0, inode) % DIRTIER_SLOTS);
}

SEC("raw_tp/writeback_dirty_inode_enqueue")
int BPF_PROG(on_dirty, struct inode* inode) {
    struct task_struct* task = bpf_get_current_task_btf();
    struct dirtier* dirtier = dirtier_slot((u64)inode);
    if (!dirtier || task->flags & PF_KTHREAD) return 0;
    struct file* file = file_in_first_argument(task);
    u32 number = BPF_CORE_READ(inode, i_ino);
    bool is_open = is_file_of(file, (u64)inode);
    /* Creating or truncating it comes without a descriptor, and so does reading a mapping. */
    bool known = dirtier->inode == (u64)inode && dirtier->number == number;
    if (is_open || !known) {
        dirtier->place = is_open ? place_of(visible_path(file)) : (struct place){};
        dirtier->root = root_of(bpf_get_current_task());
    }
    dirtier->inode = (u64)inode;
    dirtier->number = number;
    dirtier->pid = task->tgid;
    __builtin_memset(dirtier->comm, 0, COMM_SIZE);
    bpf_probe_read_kernel_str(dirtier->comm, COMM_SIZE, task->group_leader->comm);
    return 0;
}

/* Notes the dirtier in a blank name, and returns whether it also knew the path. */
__noinline int name_by_dirtier(u32 scratch_slot, u64 inode) {
    struct naming* naming = element(&namings, scratch_slot);
    struct dirtier* dirtier = dirtier_slot(inode);
    if (!naming || !dirtier || dirtier->inode != inode ||
        dirtier->number != (u32)BPF_CORE_READ((struct inode*)inode, i_ino))
        return false;
    naming->file.dirtier_pid = dirtier->pid;
    __builtin_memcpy(naming->file.dirtier, dirtier->comm, COMM_SIZE);
    struct vfsmount* mount = (void*)dirtier->place.mount;
    struct dentry* dentry = (void*)dirtier->place.dentry;
    return mount && is_name_of((u64)dentry, inode) &&
           BPF_CORE_READ(mount, mnt_sb) == BPF_CORE_READ(dentry, d_sb) &&
           name_place(scratch_slot, (u64)mount, (u64)dentry, dirtier->root);
}
