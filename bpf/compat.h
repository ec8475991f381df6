/* Everything that differs between kernels, and the kernel's macros, which BTF does not carry. */
#pragma once

#include "arch/arch.h"

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_MEMALLOC 0x800
#define PF_KTHREAD 0x200000
#define IOCB_DIRECT (1 << 17)
#define OVERLAYFS_MAGIC 0x794c7630
#define REQ_OP_MASK 0xff
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000

static __always_inline bool runs_user_code(const struct task_struct* task) {
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

static __always_inline enum task_kind kind_of(const struct task_struct* task) {
    if (task->flags & PF_IO_WORKER) return TASK_IO_WORKER;
    return task->flags & PF_KTHREAD ? TASK_KERNEL : TASK_USER;
}

/* An int in Linux 6.12, and a byte in 7.3. */
struct task_struct___byte {
    u8 on_cpu;
} __attribute__((preserve_access_index));

static __always_inline bool is_on_cpu(struct task_struct* task) {
    if (bpf_core_field_size(task->on_cpu) == 1) return ((struct task_struct___byte*)task)->on_cpu;
    return task->on_cpu;
}

/* Linux 6.11, "block: move the io_stat flag setting to queue_limits". */
struct queue_limits___features {
    unsigned int features;
} __attribute__((preserve_access_index));

#define QUEUE_FLAG_IO_STAT 7
#define BLK_FEAT_IO_STAT (1u << 4)

static __always_inline bool queue_has_iostats(struct request_queue* queue) {
    struct queue_limits___features* limits = (void*)&queue->limits;
    if (bpf_core_field_exists(limits->features)) return limits->features & BLK_FEAT_IO_STAT;
    return queue->queue_flags & 1ul << QUEUE_FLAG_IO_STAT;
}

/* From Linux 6.9, "block: cache current nsec time in struct blk_plug". */
struct blk_plug___cached {
    u64 cur_ktime;
} __attribute__((preserve_access_index));

/* Whether the task's next request will be stamped with the start of a batch, not with its issue. */
static __always_inline bool has_stale_clock(struct task_struct* task) {
    return bpf_core_field_exists(struct blk_plug___cached, cur_ktime) && task->plug->rq_count;
}

/* Linux 6.10 moved the number into the low byte of __bd_flags. */
struct block_device___flags {
    atomic_t __bd_flags;
} __attribute__((preserve_access_index));

static __always_inline u8 partition_number(struct block_device* bdev) {
    struct block_device___flags* newer = (void*)bdev;
    if (bpf_core_field_exists(newer->__bd_flags)) return newer->__bd_flags.counter;
    return bdev->bd_partno;
}

/* An array, except from Linux 5.18, "blk-mq: manage hctx map via xarray", until after 6.12. */
struct request_queue___array {
    struct blk_mq_hw_ctx** queue_hw_ctx;
} __attribute__((preserve_access_index));

#define XA_CHUNK_SIZE 64

static __always_inline void* pointer_at(const void* array, u32 index) {
    void* pointer = NULL;
    bpf_probe_read_kernel(&pointer, sizeof pointer, array + (u64)index * sizeof pointer);
    return pointer;
}

static __always_inline u64 word_at(u64 address) {
    return (u64)pointer_at((void*)address, 0);
}

static __always_inline struct blk_mq_hw_ctx* hardware_queue(struct request_queue* queue,
                                                            u32 index) {
    struct request_queue___array* other = (void*)queue;
    if (bpf_core_field_exists(other->queue_hw_ctx))
        return pointer_at(BPF_CORE_READ(other, queue_hw_ctx), index);

    void* entry = BPF_CORE_READ(queue, hctx_table.xa_head);
    for (u32 level = 0; level < 3 && ((u64)entry & 3) == 2; level++) {
        struct xa_node* node = entry - 2;
        entry = pointer_at(&node->slots, (index >> BPF_CORE_READ(node, shift)) % XA_CHUNK_SIZE);
    }
    return entry;
}

static __always_inline struct file* file_of(struct task_struct* task, u32 fd) {
    struct fdtable* table = task->files->fdt;
    return fd < table->max_fds ? pointer_at(table->fd, fd) : NULL;
}

/* The current task's. */
static __always_inline struct file* open_file(u32 fd) {
    return file_of(bpf_get_current_task_btf(), fd);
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

/*
 * From Linux 6.18, "sched/fair: Switch to task based throttle model", a quota stops each task as it
 * leaves the kernel. Before, it stops the whole queue.
 */
struct task_struct___throttled {
    bool throttled;
} __attribute__((preserve_access_index));

static __always_inline bool is_over_quota(struct task_struct* task) {
    struct task_struct___throttled* newer = (void*)task;
    if (bpf_core_field_exists(newer->throttled)) return newer->throttled;
    return bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
           task->se.cfs_rq->throttle_count;
}

/* For how long the task's queue has been stopped in all, where quotas stop queues. */
static __always_inline u64 time_over_quota(struct task_struct* task) {
    if (bpf_core_field_exists(struct task_struct___throttled, throttled) ||
        !bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time))
        return 0;
    return task->se.cfs_rq->throttled_clock_pelt_time;
}

/* Since a task that is asleep last ran, without the time that was stolen from its CPU; or 0. */
static __always_inline u64 time_since_it_ran(struct task_struct* task) {
    if (!bpf_core_field_exists(task->se.cfs_rq) || !task->se.exec_start) return 0;
    return time_between(task->se.exec_start, task->se.cfs_rq->rq->clock_task);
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

/* A tail page's second word has its lowest bit set. The rest is the head or, in 7.3, can be a mask.
 */
static __always_inline struct folio* folio_of(u64 page) {
    u64 link = word_at(page + WORD);
    return (void*)(!(link & 1) ? page : link >> 32 == 0xffffffff ? page & link : link - 1);
}

/* The first word, whose type differs. */
static __always_inline u64 flags_of(struct folio* folio) {
    return word_at((u64)folio);
}

/* In a field of its own until Linux 6.6, and then in the second page's flags. */
static __always_inline u8 order_of_large_folio(struct folio* folio) {
    if (bpf_core_field_exists(folio->_folio_order)) return BPF_CORE_READ(folio, _folio_order);
    return word_at((u64)folio + bpf_core_type_size(struct page));
}

/* Linux 7.3 has renamed bi_bvec_done. */
struct bvec_iter___offset {
    unsigned int bi_offset;
} __attribute__((preserve_access_index));

static __always_inline u32 done_of_segment(struct bio* bio) {
    struct bvec_iter* iter = (void*)bio + bpf_core_field_offset(struct bio, bi_iter);
    if (bpf_core_field_exists(iter->bi_bvec_done)) return BPF_CORE_READ(iter, bi_bvec_done);
    return BPF_CORE_READ((struct bvec_iter___offset*)iter, bi_offset);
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

static __always_inline bool is_spinning(u32 flags) {
    return (flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN;
}

static __always_inline bool has_owner(u32 type) {
    return type == LOCK_MUTEX || type == LOCK_FOR_READ || type == LOCK_FOR_WRITE;
}

#define LOCK_OWNER_FLAGS 7ul
#define MUTEX_FLAG_WAITERS 1
#define RWSEM_READER_OWNED 1
#define RWSEM_FLAG_WAITERS 2

struct lock_state {
    struct task_struct* owner; /* NULL while it is free, or readers have it */
    bool has_readers;
    bool has_waiters; /* asleep or spinning */
};

/* Of a mutex or rwsem, which may be changing hands. PREEMPT_RT has neither as they are here. */
static __always_inline struct lock_state read_lock_state(u64 lock, u32 type) {
    struct mutex* mutex = (void*)lock;
    struct rw_semaphore* rwsem = (void*)lock;
    if (!bpf_core_field_exists(mutex->osq) || !bpf_core_field_exists(rwsem->osq))
        return (struct lock_state){};
    if (type == LOCK_MUTEX) {
        u64 owner = BPF_CORE_READ(mutex, owner.counter);
        return (struct lock_state){
            (void*)(owner & ~LOCK_OWNER_FLAGS), false,
            owner & MUTEX_FLAG_WAITERS || BPF_CORE_READ(mutex, osq.tail.counter)};
    }
    u64 owner = BPF_CORE_READ(rwsem, owner.counter);
    bool readers = owner & RWSEM_READER_OWNED;
    return (struct lock_state){readers ? NULL : (void*)(owner & ~LOCK_OWNER_FLAGS), readers,
                               BPF_CORE_READ(rwsem, count.counter) & RWSEM_FLAG_WAITERS ||
                                   BPF_CORE_READ(rwsem, osq.tail.counter)};
}
