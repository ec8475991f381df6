/*
 * Finds I/O that has been in flight for too long. The daemon runs these programs itself, once per
 * drain; they take no lock and pin nothing, so all that they read may be changing.
 */
#pragma once

#include "../io_limits.h"
#include "common.h"

struct block_scan scan SEC(".data.scan") = {};

static __always_inline void list_stuck(const struct ticket* ticket, const void* object, u64 stamp) {
    u64 slot = scan.found++;
    barrier_var(slot);
    if (slot >= MAX_STUCK) return;
    scan.stuck[slot] = *ticket;
    scan.stuck[slot].mark =
        mix((u64)object, stamp); /* addresses are reused, and a batch shares a stamp */
}

struct tag_scan {
    u64 diskseq;
    struct request_queue* queue;
    struct blk_mq_hw_ctx* hctx;
    struct blk_mq_tags* tags;
};

/* When its timeout was set, to the jiffy; 0 if it has not been issued. */
static __always_inline u64 issued_at(struct request* rq, u64 deadline) {
    if (!deadline || BPF_CORE_READ(rq, state) != MQ_RQ_IN_FLIGHT) return 0;
    s64 age = bpf_jiffies64() - (deadline - BPF_CORE_READ(rq, timeout));
    return age > 0 ? bpf_ktime_get_ns() - age * scan.jiffy_ns : 0;
}

__noinline int check_tag(const struct tag_scan* where, u32 tag) {
    if (!where) return 0;
    struct blk_mq_tags* tags = where->tags;
    struct request* rq =
        pointer_at(BPF_CORE_READ(tags, static_rqs), BPF_CORE_READ(tags, nr_reserved_tags) + tag);
    /* Tags can be shared between queues and between disks. */
    if (BPF_CORE_READ(rq, mq_hctx) != where->hctx || !BPF_CORE_READ(rq, ref.counter)) return 0;

    bool stamped = BPF_CORE_READ(rq, rq_flags) & settings.rqf_io_stat;
    u64 started = BPF_CORE_READ(rq, start_time_ns);
    if (stamped && started >= scan.started_before) return 0;

    struct bio* bio = BPF_CORE_READ(rq, bio);
    struct ticket* known = find_ticket((void*)find_ticketed_bio((u64)bio), OF_REQUEST);
    u32 op = BPF_CORE_READ(rq, cmd_flags) & REQ_OP_MASK;
    struct ticket ticket = {.series = {.subject = where->diskseq, .op = op}};
    if (known) ticket = *known;
    if (stamped) ticket.started = started;
    ticket.bytes = BPF_CORE_READ(rq, __data_len);
    /* A passthrough request has no ticket, and from Linux 6.13 no start time either. */
    u64 stamp = ticket.started ?: BPF_CORE_READ(rq, deadline);
    if (!ticket.started) ticket.started = issued_at(rq, stamp);
    if (ticket.started && ticket.started < scan.started_before) list_stuck(&ticket, rq, stamp);
    return 0;
}

static long scan_tag_word(u32 index, struct tag_scan* where) {
    struct blk_mq_tags* tags = where->tags;
    struct sbitmap_word* word = (void*)BPF_CORE_READ(tags, bitmap_tags.sb.map) +
                                (u64)index * bpf_core_type_size(struct sbitmap_word);
    u64 busy = BPF_CORE_READ(word, word) & ~BPF_CORE_READ(word, cleared);
    u32 first = index << BPF_CORE_READ(tags, bitmap_tags.sb.shift);
    for (u32 bit = 0; bit < 64 && busy >> bit; bit++)
        if (busy >> bit & 1) check_tag(where, first + bit);
    return 0;
}

__noinline int scan_hardware_queue(const struct tag_scan* disk, u32 index) {
    if (!disk) return 0;
    struct blk_mq_hw_ctx* hctx = hardware_queue(disk->queue, index);
    struct blk_mq_tags* tags = BPF_CORE_READ(hctx, sched_tags) ?: BPF_CORE_READ(hctx, tags);
    struct tag_scan where = {disk->diskseq, disk->queue, hctx, tags};
    bpf_loop(BPF_CORE_READ(tags, bitmap_tags.sb.map_nr), scan_tag_word, &where, 0);
    return 0;
}

static long visit_hardware_queue(u32 index, struct tag_scan* disk) {
    scan_hardware_queue(disk, index);
    return 0;
}

/* Lists a bio that waits for a path, and returns the next. Nothing has stamped it. */
__noinline u64 list_pathless(u64 address) {
    struct bio* bio = (void*)address;
    struct ticket* failed_over = find_ticket(bio, OF_REQUEST);
    struct ticket ticket = {.bytes = BPF_CORE_READ(bio, bi_iter.bi_size)};
    u32 op = BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK;
    ticket.series = (struct series){.subject = scan.diskseq,
                                    .op = op == REQ_OP_WRITE && !ticket.bytes ? REQ_OP_FLUSH : op};
    if (failed_over) ticket.origin = failed_over->origin;
    list_stuck(&ticket, bio, BPF_CORE_READ(bio, bi_iter.bi_sector));
    return (u64)BPF_CORE_READ(bio, bi_next);
}

static __always_inline void scan_nvme_head(struct gendisk* disk) {
    u64 bio = (u64)pointer_at(BPF_CORE_READ(disk, private_data) + scan.requeue_list, 0);
    for (u32 i = 0; i < MAX_STUCK && bio; i++) bio = list_pathless(bio);
}

/* An open /sys/block/NAME leads to the disk, hidden or not, and no address has to leave the kernel.
 */
static __always_inline struct gendisk* disk_of_directory(u32 fd) {
    struct file* directory = open_file(fd);
    struct kernfs_node* node = BPF_CORE_READ(directory, f_inode, i_private);
    struct block_device* bdev =
        BPF_CORE_READ(node, priv) - bpf_core_field_offset(struct block_device, bd_device.kobj);
    return BPF_CORE_READ(bdev, bd_disk);
}

SEC("raw_tp")
int scan_disk(void* ctx) {
    struct gendisk* disk = disk_of_directory(scan.directory);
    struct request_queue* queue = BPF_CORE_READ(disk, queue);
    struct tag_scan where = {.diskseq = BPF_CORE_READ(disk, diskseq), .queue = queue};
    scan.diskseq = where.diskseq;
    scan.request_based = BPF_CORE_READ(queue, mq_ops) != NULL;
    scan.is_nvme_head = is_nvme_head(disk);
    if (scan.is_nvme_head && scan.requeue_list) scan_nvme_head(disk);
    if (bpf_core_field_exists(queue->td)) {
        struct throtl_data* limits = BPF_CORE_READ(queue, td);
        bpf_core_read(scan.parked, sizeof scan.parked, &limits->nr_queued);
        scan.limiting |= has_limited_since(queue, bpf_jiffies64() - 250000000 / scan.jiffy_ns);
    }
    if (scan.request_based)
        bpf_loop(BPF_CORE_READ(queue, nr_hw_queues), visit_hardware_queue, &where, 0);
    return 0;
}

static long check_bio(void* map, u32* index, struct ticket_slot* slot, void* unused) {
    u64 key = slot->key;
    barrier();
    struct ticket_owner owner = owner_of(key);
    struct ticket* ticket = &slot->ticket;
    if (key <= BEING_FILLED || owner.scope != OF_BIO || ticket->started >= scan.started_before)
        return 0;
    struct bio* bio = (void*)owner.object;
    /* If its completion was missed, the bio has lost this flag or become something else. */
    if (BPF_CORE_READ(bio, bi_flags) & settings.bio_trace_completion &&
        BPF_CORE_READ(bio, bi_bdev, bd_disk, diskseq) == ticket->series.subject)
        list_stuck(ticket, bio, ticket->started);
    else
        cancel_ticket(bio, OF_BIO);
    return 0;
}

SEC("raw_tp")
int scan_bios(void* ctx) {
    bpf_for_each_map_elem(&tickets, check_bio, NULL, 0);
    return 0;
}
