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

/* Where the scan has got to. */
static volatile struct {
    struct request_queue* queue;
    struct blk_mq_hw_ctx* hctx;
    struct blk_mq_tags* tags;
} where;

/* When its timeout was set, to the jiffy; 0 if it has not been issued. */
static __always_inline u64 issued_at(struct request* rq, u64 deadline) {
    if (!deadline || BPF_CORE_READ(rq, state) != MQ_RQ_IN_FLIGHT) return 0;
    s64 age = bpf_jiffies64() - (deadline - BPF_CORE_READ(rq, timeout));
    return age > 0 ? bpf_ktime_get_ns() - age * scan.jiffy_ns : 0;
}

__noinline int check_tag(u32 tag) {
    struct blk_mq_tags* tags = where.tags;
    struct request* rq =
        pointer_at(BPF_CORE_READ(tags, static_rqs), BPF_CORE_READ(tags, nr_reserved_tags) + tag);
    /* Tags can be shared between queues and between disks. */
    if (BPF_CORE_READ(rq, mq_hctx) != where.hctx || !is_in_use(rq)) return 0;

    bool stamped = BPF_CORE_READ(rq, rq_flags) & settings.rqf_io_stat;
    u64 started = BPF_CORE_READ(rq, start_time_ns);
    if (stamped && started >= scan.started_before) return 0;

    struct bio* bio = BPF_CORE_READ(rq, bio);
    struct ticket* known = find_ticket((void*)find_ticketed_bio((u64)bio), OF_REQUEST);
    u32 op = BPF_CORE_READ(rq, cmd_flags) & REQ_OP_MASK;
    struct ticket ticket = {.series = {.subject = scan.diskseq, .op = op}};
    order_accesses();
    if (known) ticket = *known;
    if (stamped) ticket.started = started;
    ticket.bytes = BPF_CORE_READ(rq, __data_len);
    /* A passthrough request has no ticket, and from Linux 6.13 no start time either. */
    u64 stamp = ticket.started ?: BPF_CORE_READ(rq, deadline);
    if (!ticket.started) ticket.started = issued_at(rq, stamp);
    if (ticket.started && ticket.started < scan.started_before) list_stuck(&ticket, rq, stamp);
    return 0;
}

__noinline int scan_tag_word(u32 index) {
    struct sbitmap_queue* bitmap = bitmap_of(where.tags);
    struct sbitmap_word* word =
        (void*)BPF_CORE_READ(bitmap, sb.map) + (u64)index * bpf_core_type_size(struct sbitmap_word);
    u64 busy = BPF_CORE_READ(word, word) & ~BPF_CORE_READ(word, cleared);
    u32 first = index << BPF_CORE_READ(bitmap, sb.shift);
    for (u32 bit = 0; bit < 64 && busy >> bit; bit++)
        if (busy >> bit & 1) check_tag(first + bit);
    return 0;
}

__noinline int scan_hardware_queue(u32 index) {
    enum { MOST_WORDS = 10240 / 64 }; /* BLK_MQ_MAX_DEPTH */
    struct blk_mq_hw_ctx* hctx = where.hctx = hardware_queue(where.queue, index);
    where.tags = BPF_CORE_READ(hctx, sched_tags) ?: BPF_CORE_READ(hctx, tags);
    struct sbitmap_queue* bitmap = bitmap_of(where.tags);
    u32 words = BPF_CORE_READ(bitmap, sb.map_nr);
    for (u32 word = 0; word < MOST_WORDS && word < words; word++) scan_tag_word(word);
    return 0;
}

static __always_inline void scan_hardware_queues(u32 queues) {
    enum { MOST_QUEUES = 1024 };
    for (u32 queue = 0; queue < MOST_QUEUES && queue < queues; queue++) scan_hardware_queue(queue);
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
    return disk_of_kobject(BPF_CORE_READ(node, priv));
}

SEC("raw_tp")
int scan_disk(void* ctx) {
    struct gendisk* disk = disk_of_directory(scan.directory);
    struct request_queue* queue = BPF_CORE_READ(disk, queue);
    where.queue = queue;
    scan.diskseq = sequence_of(disk, PROBED);
    scan.request_based = BPF_CORE_READ(queue, mq_ops) != NULL;
    scan.is_nvme_head = is_nvme_head(disk);
    if (scan.is_nvme_head && scan.requeue_list) scan_nvme_head(disk);
    if (bpf_core_field_exists(queue->td)) {
        struct throtl_data* limits = BPF_CORE_READ(queue, td);
        bpf_core_read(scan.parked, sizeof scan.parked, &limits->nr_queued);
        scan.limiting |= has_limited_since(queue, bpf_jiffies64() - 250000000 / scan.jiffy_ns);
    }
    if (scan.request_based) scan_hardware_queues(BPF_CORE_READ(queue, nr_hw_queues));
    return 0;
}

__noinline int check_bio(u32 index) {
    struct ticket_slot* slot = element(&tickets, index);
    u64 key = slot ? slot->key : 0;
    if (key <= BEING_FILLED) return 0;
    order_accesses();
    struct ticket_owner owner = owner_of(key);
    struct ticket* ticket = &slot->ticket;
    if (owner.scope != OF_BIO || ticket->started >= scan.started_before) return 0;
    struct bio* bio = (void*)owner.object;
    /* If its completion was missed, the bio has lost this flag or become something else. */
    if (BPF_CORE_READ(bio, bi_flags) & settings.bio_trace_completion &&
        sequence_of(disk_of_bio(bio, PROBED), PROBED) == ticket->series.subject)
        list_stuck(ticket, bio, ticket->started);
    else
        cancel_ticket(bio, OF_BIO);
    return 0;
}

/* In two loops, of which the verifier follows each once. */
enum { TICKETS_AT_ONCE = 512 };

__noinline int check_bios(u32 first) {
    for (u32 i = 0; i < TICKETS_AT_ONCE; i++) check_bio(first + i);
    return 0;
}

SEC("raw_tp")
int scan_bios(void* ctx) {
    for (u32 first = 0; first < limits.tickets; first += TICKETS_AT_ONCE) check_bios(first);
    return 0;
}
