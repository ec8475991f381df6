/*
 * Who last dirtied a page of the files that others write back, and by what path. An inode can stay
 * dirty from one writer to the next, so its own tracepoints would name the wrong one.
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

static __always_inline struct dirtier* dirtier_slot(u32 inode) {
    return element(&dirtiers, mix(0, inode) % DIRTIER_SLOTS);
}

__noinline int note_dirtier(u64 inode) {
    struct task_struct* task = current_task();
    struct dirtier* dirtier = dirtier_slot(inode);
    if (!dirtier) return 0;
    struct file* file = file_in_first_argument(task);
    if (!is_file_of(file, inode)) file = (void*)find_mapped_file(inode);
    dirtier->place = file ? place_of(visible_path(file)) : (struct place){};
    dirtier->root = root_of(bpf_get_current_task());
    dirtier->inode = inode;
    dirtier->number = BPF_CORE_READ((struct inode*)inode, i_ino);
    dirtier->pid = OF_TASK(task, tgid);
    __builtin_memset(dirtier->comm, 0, COMM_SIZE);
    bpf_probe_read_kernel_str(dirtier->comm, COMM_SIZE, OF_TASK(task, group_leader)->comm);
    return 0;
}

static __always_inline int dirty(struct address_space* mapping) {
    struct task_struct* task = current_task();
    if (!mapping || OF_TASK(task, flags) & PF_KTHREAD) return 0;
    struct inode* inode = mapping->host;
    struct dirtier* dirtier = dirtier_slot(low_half(inode));
    if (dirtier && (dirtier->pid != (u32)OF_TASK(task, tgid) ||
                    (u32)dirtier->inode != low_half(inode) || dirtier->number != (u32)inode->i_ino))
        note_dirtier(address_of(inode));
    return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirty, struct folio* folio, struct address_space* mapping) {
    return dirty(mapping);
}

/* Its name before Linux 5.16. */
SEC("tp_btf/writeback_dirty_page")
int BPF_PROG(on_dirty_page, struct page* page, struct address_space* mapping) {
    return dirty(mapping);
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
