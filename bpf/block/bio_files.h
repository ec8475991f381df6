/*
 * Which file a bio is for. Pages of the cache tell that themselves. Direct I/O has a kiocb, which
 * each file system keeps somewhere else, so what looks like one is checked to lead to a file. Only
 * sampled and slow requests pay for this.
 */
#pragma once

#include "dirtiers.h"

#define JBD2_PREFIX ('j' | 'b' << 8 | 'd' << 16 | '2' << 24 | (u64)'/' << 32)

struct bio_target {
    u64 bio;   /* the first that is known of a line of clones */
    u64 inode; /* that has the pages */
    u64 file;
    s64 offset;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_SLOTS);
    __type(key, u32);
    __type(value, struct bio_target);
} bio_targets SEC(".maps");

/* The inode whose cache the bio fills or cleans, or 0. Direct I/O can use a file's pages too, but
 * does not mark them. */
__takes_pointers u64 find_cached_pages(u64 address, s64* offset) {
    struct bio* bio = (void*)address;
    struct bio_vec* segment = BPF_CORE_READ(bio, bi_io_vec);
    if (!segment || !offset) return 0;
    bool unfinished = BPF_CORE_READ(bio, bi_iter.bi_size);
    if (unfinished)
        segment = (void*)segment +
                  BPF_CORE_READ(bio, bi_iter.bi_idx) * (u64)bpf_core_type_size(struct bio_vec);
    u64 page = (u64)BPF_CORE_READ(segment, bv_page);
    struct folio* folio = folio_of(page);
    u64 busy = 1ULL << bpf_core_enum_value(enum pageflags, PG_locked) |
               1ULL << bpf_core_enum_value(enum pageflags, PG_writeback);
    struct inode* inode = flags_of(folio) & busy ? host_of(mapping_of(folio, PROBED)) : NULL;
    if (!inode) return 0;
    u64 index = index_of(folio, PROBED) + (page - (u64)folio) / bpf_core_type_size(struct page);
    *offset = index * PAGE_BYTES + BPF_CORE_READ(segment, bv_offset) +
              (unfinished ? done_of_segment(bio) : 0);
    return (u64)inode;
}

static __always_inline bool try_kiocb(struct bio_target* target, u64 address) {
    struct kiocb* request = (void*)address;
    if (!is_kernel_address(address) || !(BPF_CORE_READ(request, ki_flags) & IOCB_DIRECT))
        return false;
    struct file* file = BPF_CORE_READ(request, ki_filp);
    if (!host_of(BPF_CORE_READ(file, f_mapping))) return false;
    target->file = (u64)file;
    target->offset = BPF_CORE_READ(request, ki_pos);
    return true;
}

/* Whether a word that belongs to the bio leads to its file, or to the bio that it was cloned from.
 */
__noinline int try_pointer(u32 scratch_slot, u64 word) {
    struct bio_target* target = element(&bio_targets, scratch_slot);
    if (!target || !is_kernel_address(word) || word == target->bio) return false;
    struct bio *bio = (void*)target->bio, *other = (void*)word;
    u64 first = word_at(word);
    if (try_kiocb(target, first) || try_kiocb(target, word)) return true;
    if (BPF_CORE_READ(other, bi_io_vec) == BPF_CORE_READ(bio, bi_io_vec)) {
        target->bio = word;
        return true;
    }
    /* btrfs before Linux 6.3. */
    struct inode* inode = (void*)first;
    if (!is_kernel_address(first) || host_of(BPF_CORE_READ(inode, i_mapping)) != inode)
        return false;
    target->inode = first;
    return true;
}

/* A bio's owner keeps its own data behind bi_private, or just before the bio. */
__noinline int search_owner(u32 scratch_slot) {
    enum { MOST_WORDS = 24 };
    struct bio_target* target = element(&bio_targets, scratch_slot);
    if (!target) return false;
    struct bio* bio = (void*)target->bio;
    if (try_pointer(scratch_slot, (u64)BPF_CORE_READ(bio, bi_private))) return true;
    u32 words = BPF_CORE_READ(bio, bi_pool, front_pad) / WORD;
    for (u32 i = 1; i <= MOST_WORDS && i <= words; i++)
        if (try_pointer(scratch_slot, word_at((u64)bio - i * WORD))) return true;
    return false;
}

__noinline int find_bio_target(u32 scratch_slot, u64 bio) {
    enum { MOST_CLONES = 5 };
    struct bio_target* target = element(&bio_targets, scratch_slot);
    if (!target) return 0;
    *target = (struct bio_target){.bio = bio, .offset = -1};
    if (!BPF_CORE_READ((struct bio*)bio, bi_io_vec)) return 0;
    target->inode = find_cached_pages(bio, &target->offset);
    for (u32 i = 0; i < MOST_CLONES && !(target->inode | target->file); i++)
        if (!search_owner(scratch_slot)) break;
    return 0;
}

static __always_inline void name_file_systems_own(u32 scratch_slot,
                                                  const struct bio_target* target) {
    struct file_name* name = blank_name(scratch_slot);
    if (!name) return;
    name->kind = FILE_SYSTEM_OWN;
    struct bio* bio = (void*)target->bio;
    struct inode* inode = (void*)target->inode;
    if (!inode)
        name->device = device_of_bio(bio);
    else if (type_of(inode) == S_IFBLK)
        name->device = BPF_CORE_READ(inode, i_rdev);
    else
        name->device = BPF_CORE_READ(inode, i_sb, s_dev);
}

/* A flush has no pages, and some direct I/O no kiocb that can be found. */
static __always_inline bool is_for_file_of_call(struct bio* bio, struct file* file) {
    u32 type = type_of(BPF_CORE_READ(file, f_inode));
    if (type != S_IFREG && type != S_IFBLK && type != S_IFDIR) return false;
    return BPF_CORE_READ(file, f_flags) & O_DIRECT || !BPF_CORE_READ(bio, bi_iter.bi_size);
}

/*
 * `task` submits the bio, and has `file` in its call's first argument; either may be 0. Returns the
 * offset in the file, or -1.
 */
__noinline s64 name_bio(u32 scratch_slot, u64 address, u64 task, u64 file) {
    struct bio* bio = (void*)address;
    const struct bio_target* target = element(&bio_targets, scratch_slot);
    if (!target) return -1;
    find_bio_target(scratch_slot, address);
    blank_name(scratch_slot);
    if (target->file) return name_open_file(scratch_slot, target->file, task) ? target->offset : -1;

    u32 flags = BPF_CORE_READ(bio, bi_opf);
    bool metadata = flags & 1u << bpf_core_enum_value(enum req_flag_bits, __REQ_META);
    struct inode* inode = (void*)target->inode;
    if (inode && !metadata) {
        bool writes_back =
            (flags & REQ_OP_MASK) == REQ_OP_WRITE && !is_file_of((void*)file, target->inode);
        if ((writes_back && name_by_dirtier(scratch_slot, target->inode)) ||
            name_by_its_user(scratch_slot, target->inode, file, task))
            return target->offset;
        if (type_of(inode) != S_IFBLK) {
            name_within_file_system(scratch_slot, target->inode);
            return first_name_of(inode) ? target->offset : -1;
        }
    }
    /* Before Linux 6.8 nothing marks what jbd2 writes. */
    bool in_journal_thread =
        task && word_at(task + bpf_core_field_offset(struct task_struct, comm)) << 24 == JBD2_PREFIX
                                                                                             << 24;
    if (metadata || in_journal_thread || (inode && type_of(inode) == S_IFBLK && is_held(inode)))
        name_file_systems_own(scratch_slot, target);
    else if (!inode && file && is_for_file_of_call(bio, (void*)file))
        name_open_file(scratch_slot, file, task);
    return -1;
}
