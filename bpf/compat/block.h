#pragma once

#include "../arch/arch.h"

#define REQ_OP_BITS 8
#define REQ_OP_MASK 0xff
#define FIRST_PASSTHROUGH_OP 32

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
    return bpf_core_field_exists(struct blk_plug___cached, cur_ktime) &&
           OF_TASK(task, plug, rq_count);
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

/* Before Linux 5.11 a disk and its partitions were of this type, and until 5.12 a bio had no bdev.
 */
struct hd_struct___old {
    struct device __dev;
    int partno;
} __attribute__((preserve_access_index));

struct gendisk___old {
    struct hd_struct___old part0;
} __attribute__((preserve_access_index));

struct bio___old {
    struct gendisk* bi_disk;
} __attribute__((preserve_access_index));

struct request___old {
    struct gendisk* rq_disk;
    struct hd_struct___old* part;
} __attribute__((preserve_access_index));

static __always_inline struct gendisk* disk_of_bio(struct bio* bio, enum access access) {
    if (bpf_core_field_exists(bio->bi_bdev)) return READ(access, bio, bi_bdev, bd_disk);
    return READ(access, (struct bio___old*)bio, bi_disk);
}

/* A queue knows its disk from Linux 5.15. */
static __always_inline struct gendisk* disk_of_request(struct request* rq) {
    if (bpf_core_field_exists(struct request_queue, disk)) return rq->q->disk;
    return ((struct request___old*)rq)->rq_disk;
}

static __always_inline struct gendisk* disk_that_completes(struct request_queue* queue,
                                                           struct bio* bio) {
    return bpf_core_field_exists(queue->disk) ? queue->disk : disk_of_bio(bio, TYPED);
}

/* An old bio has forgotten it by the time that any hook sees it. */
static __always_inline u8 partition_of_bio(struct bio* bio) {
    return bpf_core_field_exists(bio->bi_bdev) ? partition_number(bio->bi_bdev) : 0;
}

static __always_inline u8 partition_of_request(struct request* rq) {
    if (bpf_core_field_exists(struct bio, bi_bdev)) return partition_of_bio(rq->bio);
    if (!bpf_core_field_exists(struct hd_struct___old, partno)) return 0;
    return ((struct request___old*)rq)->part->partno;
}

static __always_inline u32 device_of_disk(struct gendisk* disk, enum access access) {
    return READ(access, disk, major) << 20 | READ(access, disk, first_minor);
}

static __always_inline u32 device_of_bio(struct bio* bio) {
    if (bpf_core_field_exists(bio->bi_bdev)) return BPF_CORE_READ(bio, bi_bdev, bd_dev);
    return device_of_disk(disk_of_bio(bio, PROBED), PROBED);
}

/* Tells it from the disks that are or were there. The kernel has numbered them since Linux 5.15. */
static __always_inline u64 sequence_of(struct gendisk* disk, enum access access) {
    if (bpf_core_field_exists(disk->diskseq)) return READ(access, disk, diskseq);
    return mix(device_of_disk(disk, access), low_half(disk)) >> 33 | 1;
}

/* Of its directory in sysfs. */
static __always_inline struct gendisk* disk_of_kobject(void* object) {
    if (!bpf_core_field_exists(struct block_device, bd_device))
        return object - bpf_core_field_offset(struct gendisk___old, part0.__dev.kobj);
    struct block_device* bdev = object - bpf_core_field_offset(struct block_device, bd_device.kobj);
    return BPF_CORE_READ(bdev, bd_disk);
}

/* For a pointer that may be anything. */
static __always_inline bool is_disk(struct gendisk* disk) {
    if (!disk) return false;
    if (bpf_core_field_exists(disk->part0)) return BPF_CORE_READ(disk, part0, bd_disk) == disk;
    return disk_of_kobject(BPF_CORE_READ(disk, queue, kobj.parent)) == disk;
}

/* Whether a file system, or the like, has the device whose cache that is. */
static __always_inline bool is_held(struct inode* device) {
    struct block_device* bdev = (void*)device - bpf_core_field_offset(struct bdev_inode, vfs_inode);
    return BPF_CORE_READ(bdev, bd_holder);
}

/* A pointer from Linux 5.10 until 5.16. */
struct blk_mq_tags___shared {
    struct sbitmap_queue* bitmap_tags;
} __attribute__((preserve_access_index));

static __always_inline struct sbitmap_queue* bitmap_of(struct blk_mq_tags* tags) {
    struct blk_mq_tags___shared* older = (void*)tags;
    if (bpf_core_field_exists(older->bitmap_tags)) return BPF_CORE_READ(older, bitmap_tags);
    return (void*)tags + bpf_core_field_offset(struct blk_mq_tags, bitmap_tags);
}

/* The count's type differs. */
static __always_inline bool is_in_use(struct request* rq) {
    return (u32)word_at((u64)rq + bpf_core_field_offset(struct request, ref));
}

/* Before Linux 5.11, most of the tracepoints had more arguments in front. */
static __always_inline void* argument_at(u64* ctx, u32 place) {
    void* argument;
    /* The verifier takes only constant offsets, which clang would merge. */
    if (place == 0)
        asm volatile("%0 = *(u64*)(%1 + 0)" : "=r"(argument) : "r"(ctx));
    else if (place == 1)
        asm volatile("%0 = *(u64*)(%1 + 8)" : "=r"(argument) : "r"(ctx));
    else
        asm volatile("%0 = *(u64*)(%1 + 16)" : "=r"(argument) : "r"(ctx));
    return argument;
}

/* An array, except from Linux 5.18, "blk-mq: manage hctx map via xarray", until after 6.12. */
struct request_queue___array {
    struct blk_mq_hw_ctx** queue_hw_ctx;
} __attribute__((preserve_access_index));

#define XA_CHUNK_SIZE 64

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

/* Linux 7.3 has renamed bi_bvec_done. */
struct bvec_iter___offset {
    unsigned int bi_offset;
} __attribute__((preserve_access_index));

static __always_inline u32 done_of_segment(struct bio* bio) {
    struct bvec_iter* iter = (void*)bio + bpf_core_field_offset(struct bio, bi_iter);
    if (bpf_core_field_exists(iter->bi_bvec_done)) return BPF_CORE_READ(iter, bi_bvec_done);
    return BPF_CORE_READ((struct bvec_iter___offset*)iter, bi_offset);
}
