/*
 * Block request latency. Completions are counted exactly, from the request's own start time. The
 * submitter is known only at submission, so a sampled request carries it there on a ticket.
 *
 * Tickets are keyed by the bio that the request was allocated for: block_getrq, the one hook in the
 * submitter's context that every kernel has, does not pass the request.
 */
#include "budget.h"
#include "capture.h"
#include "meter.h"
#include "ticket.h"

const volatile struct block_settings settings SEC(".rodata.settings") = {};

enum { MAX_BIOS_PER_REQUEST = 1024, BIOS_PER_SKIP = 32 };

/* An empty write exists only to ask for a flush. */
static __always_inline u32 bio_op(const struct bio* bio) {
    u32 op = bio->bi_opf & REQ_OP_MASK;
    return op == REQ_OP_WRITE && !bio->bi_iter.bi_size ? REQ_OP_FLUSH : op;
}

/* Returns the first of the next few bios that has a ticket, or else the one after them. */
__noinline u64 skip_unticketed(u64 first) {
    struct bio* bio = (void*)first;
    for (u32 i = 0; i < BIOS_PER_SKIP && bio && !find_ticket(bio, 0); i++)
        bio = BPF_CORE_READ(bio, bi_next);
    return (u64)bio;
}

/* Merges can put other bios in front of the one with the ticket. */
__noinline u64 find_ticketed_bio(u64 bio) {
    for (u32 i = 0; i < MAX_BIOS_PER_REQUEST / BIOS_PER_SKIP; i++) {
        u64 next = skip_unticketed(bio);
        if (!next || next == bio) return next;
        bio = next;
    }
    return 0;
}

static __always_inline bool redeem_request(struct request* rq, struct ticket* ticket) {
    if (rq->bio == rq->biotail) return redeem_ticket(rq->bio, 0, ticket);
    return redeem_ticket((void*)find_ticketed_bio((u64)BPF_CORE_READ(rq, bio)), 0, ticket);
}

SEC("tp_btf/block_getrq")
int BPF_PROG(on_request, struct bio* bio) {
    struct gendisk* disk = bio->bi_bdev->bd_disk;
    struct series series = {.subject = disk->diskseq, .op = bio_op(bio)};
    u32 weight = spend_budget(hash_series(&series), 1);
    if (!weight && queue_has_iostats(disk->queue)) return 0;

    struct ticket ticket = {.weight = weight};
    if (weight) ticket.origin = capture_origin(ctx, (struct capture_request){});
    ticket.started = bpf_ktime_get_ns();
    issue_ticket(bio, 0, &ticket, BLOCK_LATENCY);
    return 0;
}

/* The absorbed request never completes. */
SEC("tp_btf/block_rq_merge")
int BPF_PROG(on_merge, struct request* absorbed) {
    struct ticket ticket;
    redeem_request(absorbed, &ticket);
    return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_complete, struct request* rq, blk_status_t error, unsigned int bytes) {
    struct gendisk* disk = rq->q->disk;
    if (!disk) return 0;
    u32 op = rq->cmd_flags & REQ_OP_MASK;
    u32 flags = rq->rq_flags;
    struct series series = {.subject = disk->diskseq, .op = op, .table = BLOCK_LATENCY};
    struct meter* meter = find_meter(&series, disk->disk_name);
    if (meter) meter->measure.bytes += bytes;

    /* A write in a flush sequence completes again, with no bytes, when its flushes are done. */
    bool last =
        bytes >= rq->__data_len && (op == REQ_OP_FLUSH || !(flags & settings.rqf_flush_seq));
    struct ticket ticket = {};
    if (redeem_request(rq, &ticket) && !last) {
        ticket.bytes += bytes;
        issue_ticket(rq->biotail, 0, &ticket, BLOCK_LATENCY);
    }
    if (!last) return 0;

    /* Without iostats the kernel's stamp is zero or stale, except on a flush. */
    bool stamped = flags & settings.rqf_io_stat || op == REQ_OP_FLUSH;
    u64 started = rq->start_time_ns;
    barrier_var(started); /* or clang makes one load of the two, which the verifier refuses */
    if (!stamped) started = ticket.started;
    s64 elapsed = bpf_ktime_get_ns() - started;
    u64 latency = started && elapsed > 0 ? elapsed : 0;

    /* The device never sees an empty write: it sees the flush, which may serve several. */
    bool asked_for_flush = op == REQ_OP_WRITE && !bytes && !rq->nr_phys_segments;
    if (meter && !asked_for_flush) {
        meter->measure.errors += error != 0;
        if (started) {
            meter_value(meter, latency);
        } else {
            meter->measure.count++;
            note_loss(BLOCK_LATENCY, LOSS_UNTIMED);
        }
    }
    if (ticket.weight) {
        struct observation seen = {
            .series = series,
            .origin = ticket.origin,
            .value = latency,
            .bytes = ticket.bytes + bytes,
            .weight = ticket.weight,
            .failed = error != 0,
        };
        if (asked_for_flush) seen.series.op = REQ_OP_FLUSH;
        add_sample(&seen);
    }
    return 0;
}
