/* From pages to their file, and from that to someone who has it open and so knows its path. */
#pragma once

#include "path.h"

/* Null unless that is a file's mapping: the two lead to each other. */
static __always_inline struct inode* host_of(struct address_space* mapping) {
    if (!mapping || (u64)mapping % WORD) return NULL;
    struct inode* inode = BPF_CORE_READ(mapping, host);
    return inode && BPF_CORE_READ(inode, i_mapping) == mapping ? inode : NULL;
}

static __always_inline u32 type_of(struct inode* inode) {
    return BPF_CORE_READ(inode, i_mode) & S_IFMT;
}

/* A dentry of overlayfs has no pages, and stands for the file of its name that does. */
__noinline int is_name_of(u64 address, u64 inode) {
    struct dentry* dentry = (void*)address;
    struct inode* own = BPF_CORE_READ(dentry, d_inode);
    if (!own) return false;
    if ((u64)BPF_CORE_READ(own, i_mapping, host) == inode) return true;
    if (BPF_CORE_READ(own, i_sb, s_magic) != OVERLAYFS_MAGIC) return false;
    struct dentry* real = first_name_of((void*)inode);
    u32 length = BPF_CORE_READ(dentry, d_name.len);
    u64 end = length > WORD ? length - WORD : 0;
    u64 difference = word_at((u64)BPF_CORE_READ(dentry, d_name.name) + end) ^
                     word_at((u64)BPF_CORE_READ(real, d_name.name) + end);
    return length == BPF_CORE_READ(real, d_name.len) &&
           !(difference << 8 * (WORD - (length - end)));
}

/* `inode` has the pages. */
static __always_inline bool is_file_of(struct file* file, u64 inode) {
    return file && ((u64)BPF_CORE_READ(file, f_mapping, host) == inode ||
                    is_name_of((u64)BPF_CORE_READ(file, f_path.dentry), inode));
}

/* What a descriptor in the task's first argument would be. The call may take none. */
static __always_inline struct file* file_in_first_argument(struct task_struct* task) {
    return runs_user_code(task) ? file_of(task, syscall_of(task).argument[0]) : NULL;
}

__noinline u64 find_mapped_file(u64 inode) {
    void* node = BPF_CORE_READ((struct inode*)inode, i_mapping, i_mmap.rb_root.rb_node);
    if (!node) return 0;
    struct vm_area_struct* area = node - bpf_core_field_offset(struct vm_area_struct, shared);
    return (u64)BPF_CORE_READ(area, vm_file);
}

/* By `file` if that is it, or else as a process that maps it knows it. */
__noinline int name_by_its_user(u32 scratch_slot, u64 inode, u64 file, u64 task) {
    if (!is_file_of((void*)file, inode)) file = find_mapped_file(inode);
    return name_open_file(scratch_slot, file, task);
}

/* The stack of a thread that sleeps on a folio has a struct wait_page_queue near its top. */
__noinline u64 find_awaited_inode(u32 scratch_slot, u64 task, u64 stack) {
    enum { WORDS = FILE_PATH_BYTES / WORD, FOLIO_TO_TASK = 3 };
    struct naming* naming = element(&namings, scratch_slot);
    if (!naming) return 0;
    u64* words = (void*)naming->file.names;
    bpf_probe_read_kernel(words, FILE_PATH_BYTES, (void*)stack);
    for (u32 i = FOLIO_TO_TASK; i < WORDS; i++) {
        if (words[i] != task) continue;
        struct folio* folio = (void*)words[i - FOLIO_TO_TASK];
        struct inode* inode = host_of(mapping_of(folio, PROBED));
        if (inode) return (u64)inode;
    }
    return 0;
}
