#pragma once

#include "../arch/arch.h"

#define IOCB_DIRECT (1 << 17)
#define OVERLAYFS_MAGIC 0x794c7630
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000

static __always_inline struct file* file_of(struct task_struct* task, u32 fd) {
    struct fdtable* table = OF_TASK(task, files, fdt);
    return fd < OF_TASK(table, max_fds) ? pointer_at(OF_TASK(table, fd), fd) : NULL;
}

/* The current task's. */
static __always_inline struct file* open_file(u32 fd) {
    return file_of(current_task(), fd);
}

/* Linux 6.9, "filelock: split common fields into struct file_lock_core". */
struct file_lock_core___split {
    struct list_head flc_list;
    struct list_head flc_blocked_requests;
    int flc_pid;
} __attribute__((preserve_access_index));

struct granted_lock {
    int pid; /* -1 for the lock of an open file, which no process owns */
    bool has_waiters;
};

static __always_inline struct granted_lock read_granted_lock(void* link) {
    if (bpf_core_type_exists(struct file_lock_core___split)) {
        struct file_lock_core___split* lock =
            link - bpf_core_field_offset(struct file_lock_core___split, flc_list);
        return (struct granted_lock){
            BPF_CORE_READ(lock, flc_pid),
            pointer_at(&lock->flc_blocked_requests, 0) != &lock->flc_blocked_requests};
    }
    struct file_lock* lock = link - bpf_core_field_offset(struct file_lock, fl_list);
    return (struct granted_lock){
        BPF_CORE_READ(lock, fl_pid),
        pointer_at(&lock->fl_blocked_requests, 0) != &lock->fl_blocked_requests};
}

/* The union that holds the alias is named d_u in Linux 6.12, and is anonymous in 7.3. */
struct dentry___anonymous {
    struct hlist_node d_alias;
} __attribute__((preserve_access_index));

static __always_inline struct dentry* dentry_of_alias(void* alias) {
    if (bpf_core_field_exists(struct dentry___anonymous, d_alias))
        return alias - bpf_core_field_offset(struct dentry___anonymous, d_alias);
    return alias - bpf_core_field_offset(struct dentry, d_u.d_alias);
}

/* From Linux 6.7, the file under one of overlayfs has the path that its user knows here. */
struct backing_file___user {
    struct path user_path;
} __attribute__((preserve_access_index));

static __always_inline struct path* visible_path(struct file* file) {
    enum { INTERNAL = -22 };
    struct mount* mount =
        (void*)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
    struct backing_file___user* backing = (void*)file;
    if (bpf_core_field_exists(backing->user_path) &&
        (s64)BPF_CORE_READ(mount, mnt_ns) == INTERNAL) {
        struct path* path =
            (void*)file + bpf_core_field_offset(struct backing_file___user, user_path);
        if (BPF_CORE_READ(path, dentry, d_sb, s_magic) == OVERLAYFS_MAGIC) return path;
    }
    return (void*)file + bpf_core_field_offset(struct file, f_path);
}

/* io_uring's registered files: an array of words until Linux 6.13, and then one of nodes. */
struct io_rsrc_node___file {
    unsigned long file_ptr;
} __attribute__((preserve_access_index));

struct io_file_table___nodes {
    struct {
        unsigned int nr;
        struct io_rsrc_node___file** nodes;
    } data;
} __attribute__((preserve_access_index));

static __always_inline struct file* registered_file(struct io_ring_ctx* ring, u32 index) {
    enum { FLAG_BITS = 7 };
    struct io_file_table* table =
        (void*)ring + bpf_core_field_offset(struct io_ring_ctx, file_table);
    struct io_file_table___nodes* newer = (void*)table;
    u64 word = 0;
    if (bpf_core_field_exists(newer->data.nodes)) {
        struct io_rsrc_node___file* node = pointer_at(BPF_CORE_READ(newer, data.nodes), index);
        if (index < BPF_CORE_READ(newer, data.nr)) word = BPF_CORE_READ(node, file_ptr);
    } else if (index < BPF_CORE_READ(ring, nr_user_files)) {
        word = (u64)pointer_at(BPF_CORE_READ(table, files), index);
    }
    return (void*)(word & ~(u64)FLAG_BITS);
}
