/*
 * Files' names, from the dentries in memory. It takes no lock, and all that it reads may be
 * changing. A name is left in a scratch slot, for the capture that follows.
 */
#pragma once

#include "../compat.h"

enum { NAME_MAX_BYTES = 256, MAX_PATH_STEPS = 40 };

/* A struct path, as numbers. */
struct place {
    u64 mount; /* a vfsmount, or 0 within a file system */
    u64 dentry;
};

struct naming {
    struct place at;
    u64 root; /* see mark_of() */
    u64 left_mount;
    struct file_name file;
    char overflow[NAME_MAX_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_SLOTS);
    __type(key, u32);
    __type(value, struct naming);
} namings SEC(".maps");

static __always_inline struct place place_of(const struct path* path) {
    struct place place = {};
    bpf_probe_read_kernel(&place, sizeof place, path);
    return place;
}

/* Enough to know a place again. */
static __always_inline u64 mark_of(struct place place) {
    return place.mount << 32 | (u32)place.dentry;
}

/* `task` is an address, or 0. */
static __always_inline u64 root_of(u64 task) {
    struct fs_struct* fs = task ? BPF_CORE_READ((struct task_struct*)task, fs) : NULL;
    return fs ? mark_of(place_of(&fs->root)) : 0;
}

static __always_inline struct mount* mount_of(u64 vfsmount) {
    return (void*)vfsmount - bpf_core_field_offset(struct mount, mnt);
}

static __always_inline struct file_name* blank_name(u32 scratch_slot) {
    struct naming* naming = element(&namings, scratch_slot);
    if (!naming) return NULL;
    __builtin_memset(naming, 0, __builtin_offsetof(struct naming, file.names));
    return &naming->file;
}

static __always_inline bool leave_mount(struct naming* naming) {
    struct mount* mount = mount_of(naming->at.mount);
    struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
    if (!naming->left_mount++) naming->file.mount_at = naming->file.used;
    if (parent == mount) {
        naming->file.whole = BPF_CORE_READ(mount, mnt_ns) != NULL; /* unless it was unmounted */
        return false;
    }
    naming->at.dentry = (u64)BPF_CORE_READ(mount, mnt_mountpoint);
    naming->at.mount = (u64)parent + bpf_core_field_offset(struct mount, mnt);
    return true;
}

/* One step towards the root. False if it was the last. */
__noinline int climb(u32 scratch_slot) {
    struct naming* naming = element(&namings, scratch_slot);
    if (!naming) return false;
    struct file_name* file = &naming->file;
    struct dentry* dentry = (void*)naming->at.dentry;
    struct vfsmount* mount = (void*)naming->at.mount;
    if (mark_of(naming->at) == naming->root) {
        if (!naming->left_mount) file->mount_at = file->used;
        file->whole = true;
        return false;
    }
    if (mount && dentry == BPF_CORE_READ(mount, mnt_root)) return leave_mount(naming);

    struct dentry* parent = BPF_CORE_READ(dentry, d_parent);
    if (parent == dentry) {
        file->whole = !mount && dentry == BPF_CORE_READ(dentry, d_sb, s_root);
        return false;
    }
    u64 used = file->used;
    barrier_var(used);
    if (used >= FILE_PATH_BYTES) return false;
    long size = bpf_probe_read_kernel_str(file->names + used, NAME_MAX_BYTES,
                                          BPF_CORE_READ(dentry, d_name.name));
    if (size <= 1 || used + size > FILE_PATH_BYTES) return false;
    file->used = used + size;
    naming->at.dentry = (u64)parent;
    return true;
}

static __always_inline void note_file_system(struct file_name* file, struct super_block* system) {
    file->device = BPF_CORE_READ(system, s_dev);
    bpf_probe_read_kernel_str(file->type, sizeof file->type, BPF_CORE_READ(system, s_type, name));
}

/* Fills a blank name. Without a `root`, the path starts where the mounts do. */
__noinline int name_place(u32 scratch_slot, u64 mount, u64 dentry, u64 root) {
    struct naming* naming = element(&namings, scratch_slot);
    struct inode* inode = BPF_CORE_READ((struct dentry*)dentry, d_inode);
    if (!naming || !inode) return false;
    struct file_name* file = &naming->file;
    struct super_block* system = BPF_CORE_READ(inode, i_sb);
    note_file_system(file, system);
    file->inode = BPF_CORE_READ(inode, i_ino);
    file->kind = mount ? FILE_AS_SEEN : FILE_WITHIN;
    struct dentry* top = mount ? BPF_CORE_READ((struct vfsmount*)mount, mnt_root) : NULL;
    file->mounted_whole = top == BPF_CORE_READ(system, s_root);
    naming->at = (struct place){mount, dentry};
    naming->root = root;
    for (u32 step = 0; step < MAX_PATH_STEPS && climb(scratch_slot); step++) continue;
    return true;
}

static __always_inline struct dentry* first_name_of(struct inode* inode) {
    void* alias = BPF_CORE_READ(inode, i_dentry.first);
    return alias ? dentry_of_alias(alias) : NULL;
}

/* One that is being deleted has no name left, but its file system is known. */
__noinline int name_within_file_system(u32 scratch_slot, u64 address) {
    struct inode* inode = (void*)address;
    struct naming* naming = element(&namings, scratch_slot);
    if (!naming || name_place(scratch_slot, 0, (u64)first_name_of(inode), 0)) return 0;
    note_file_system(&naming->file, BPF_CORE_READ(inode, i_sb));
    naming->file.inode = BPF_CORE_READ(inode, i_ino);
    naming->file.kind = FILE_WITHIN;
    return 0;
}

/* As `task` sees it, which is an address or 0. */
__noinline int name_open_file(u32 scratch_slot, u64 file, u64 task) {
    if (!file) return false;
    struct place place = place_of(visible_path((void*)file));
    return name_place(scratch_slot, place.mount, place.dentry, root_of(task));
}

/* Pads the name with zeros, and returns its size. */
static __always_inline u64 finish_name(struct naming* naming) {
    u64 used = naming->file.used;
    barrier_var(used);
    if (naming->file.kind == NO_FILE || used > FILE_PATH_BYTES) return 0;
    __builtin_memset(naming->file.names + used, 0, WORD);
    return (__builtin_offsetof(struct file_name, names) + used + WORD - 1) & -WORD;
}
