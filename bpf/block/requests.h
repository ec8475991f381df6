/*
 * Request latency. Completions are counted exactly, from the request's own start time. The
 * submitter is known only at submission, so a sampled request carries it there on a ticket.
 *
 * Tickets are keyed by bio: block_getrq, the one hook in the submitter's context that every kernel
 * has, does not pass the request.
 */
#pragma once

#include "cache.h"
#include "waits.h"

static __always_inline void* ticketed_bio(struct request* rq) {
    if (rq->bio == rq->biotail) return rq->bio;
    return (void*)find_ticketed_bio((u64)BPF_CORE_READ(rq, bio));
}

static __always_inline void follow_request(const void* bio, const struct ticket* ticket) {
    if (!issue_ticket(bio, OF_REQUEST, ticket)) note_loss(BLOCK_LATENCY, LOSS_IN_FLIGHT_FULL);
}

static __always_inline void count_action(struct gendisk* disk, u32 flags,
                                         enum block_action action) {
    struct series series = {sequence_of(disk, TYPED), action << BLOCK_KIND_SHIFT,
                            flags & REQ_OP_MASK, BLOCK_ACTION};
    struct meter* meter = find_meter(&series, disk->disk_name);
    if (meter) meter_value(meter, 1);
}

SEC("tp_btf/block_getrq")
int on_request(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_GETRQ);
    struct ticket ticket = {.series = bio_series(bio, BLOCK_LATENCY)};
    if (settings.stages) end_submit_waits(ctx, bio);
    if (!end_parking(bio, &ticket)) maybe_capture_submitter(ctx, bio, &ticket, REQUEST_SCRATCH);
    note_cache_read(ctx, bio, ticket.origin, REQUEST_SCRATCH);
    if (!ticket.weight && queue_has_iostats(disk_of_bio(bio, TYPED)->queue)) {
        cancel_ticket(bio, OF_REQUEST); /* one that a missed completion left at this address */
        return 0;
    }
    if (ticket.weight && has_stale_clock(current_task())) state.batched += ticket.weight;
    ticket.started = bpf_ktime_get_ns();
    follow_request(bio, &ticket);
    return 0;
}

/* Attached only while requests do not have that time themselves. */
SEC("tp_btf/block_rq_issue")
int on_issue(u64* ctx) {
    struct request* rq = subject_of(ctx, AT_RQ_ISSUE);
    struct ticket* ticket = find_ticket(ticketed_bio(rq), OF_REQUEST);
    if (ticket && ticket->weight) ticket->mark = bpf_ktime_get_ns();
    return 0;
}

/* Neighbours on the disk merge whoever's they are, so in samples each bio keeps its own bytes. */
static __always_inline void sample_merged_bytes(struct ticket* ticket, u32 bytes) {
    ticket->bytes = bytes;
    if (ticket->weight) add_amount(ticket, 0, 0);
}

/* The absorbed request never completes. */
SEC("tp_btf/block_rq_merge")
int on_request_merge(u64* ctx) {
    struct request* absorbed = subject_of(ctx, AT_RQ_MERGE);
    struct bio* bio = ticketed_bio(absorbed);
    struct ticket ticket = {};
    if (redeem_ticket(bio, OF_REQUEST, &ticket))
        sample_merged_bytes(&ticket, BPF_CORE_READ(bio, bi_iter.bi_size));
    if (settings.stages)
        count_action(disk_of_request(absorbed), absorbed->cmd_flags, ACTION_REQUEST_MERGE);
    return 0;
}

static __always_inline int merge_bio(void* ctx, struct bio* bio, enum block_action action,
                                     u32 scratch_slot) {
    struct ticket ticket = {.series = bio_series(bio, BLOCK_LATENCY)};
    if (!end_parking(bio, &ticket)) {
        ticket.weight =
            spend_budget(mix(hash_series(&ticket.series), BLOCK_ACTION), size_of_bio(bio));
        if (ticket.weight) ticket.origin = capture_submitter(ctx, bio, BLOCK_LATENCY, scratch_slot);
    }
    sample_merged_bytes(&ticket, bio->bi_iter.bi_size);
    note_cache_read(ctx, bio, ticket.origin, scratch_slot);
    if (settings.stages) count_action(disk_of_bio(bio, TYPED), bio->bi_opf, action);
    return 0;
}

SEC("tp_btf/block_bio_backmerge")
int on_back_merge(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_BIO_BACKMERGE);
    return merge_bio(ctx, bio, ACTION_BACK_MERGE, BACK_MERGE_SCRATCH);
}

SEC("tp_btf/block_bio_frontmerge")
int on_front_merge(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_BIO_FRONTMERGE);
    return merge_bio(ctx, bio, ACTION_FRONT_MERGE, FRONT_MERGE_SCRATCH);
}

SEC("tp_btf/block_split")
int on_split(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_SPLIT);
    count_action(disk_of_bio(bio, TYPED), bio->bi_opf, ACTION_SPLIT);
    return 0;
}

SEC("tp_btf/block_rq_requeue")
int on_requeue(u64* ctx) {
    struct request* rq = subject_of(ctx, AT_RQ_REQUEUE);
    struct gendisk* disk = disk_of_request(rq);
    if (disk) count_action(disk, rq->cmd_flags, ACTION_REQUEUE);
    return 0;
}

static __always_inline void keep_slow_request(struct request* rq, const struct ticket* ticket,
                                              u64 started, u64 now) {
    struct ticket slow = *ticket;
    slow.started = started;
    keep_slow_io(REQUEST_END_SCRATCH, &slow, time_between(started, now),
                 (u64)BPF_CORE_READ(rq, bio), rq->__sector);
}

/* False if the request is not of the meter's usual size. */
static __always_inline bool count_usual_size(struct meter* meter, u32 bytes) {
    if (!meter->usual_bytes) compare_and_swap(&meter->usual_bytes, 0, bytes + 1);
    if (meter->usual_bytes != bytes + 1) return false;
    if (meter->key & SHARED_METER)
        add_atomically(&meter->usual_count, 1);
    else
        meter->usual_count++;
    return true;
}

/* `bytes` are those of its last part. */
static __always_inline void meter_request(struct request* rq, struct meter* meter,
                                          const struct ticket* ticket, u32 bytes, u64 now) {
    u64 started = rq->start_time_ns;
    barrier_var(started); /* or clang makes one load of the two, which the verifier refuses */
    /* Without iostats the kernel's stamp is zero or stale, except on a flush. */
    if (!(rq->rq_flags & settings.rqf_io_stat) && ticket->series.op != REQ_OP_FLUSH)
        started = ticket->started;

    if (started) {
        meter_operation(meter, time_between(started, now), 0, bytes, ticket->failed);
        if (is_slow(slow_group(ticket->series.subject), time_between(started, now)))
            keep_slow_request(rq, ticket, started, now);
    } else {
        meter_amount(meter, (struct measure){.count = 1, .bytes = bytes, .errors = ticket->failed});
        note_loss(BLOCK_LATENCY, LOSS_UNTIMED);
    }
    if (!settings.stages || count_usual_size(meter, ticket->bytes)) return;
    struct series sizes = ticket->series;
    sizes.table = BLOCK_SIZES;
    meter = find_meter(&sizes, NULL);
    if (meter) meter_value(meter, ticket->bytes);
}

static __always_inline void sample_request(struct request* rq, const struct ticket* ticket,
                                           u64 now) {
    add_sample(ticket, time_between(ticket->started, now));
    if (!settings.stages) return;
    u64 stamp = rq->io_start_time_ns;
    bool unstamped = !stamp && ticket->bytes && !ticket->failed;
    state.sampled++;
    if (unstamped) state.unstamped = true;
    if (unstamped && !ticket->mark && !state.issue_hook)
        return note_loss(BLOCK_STAGE, LOSS_UNTIMED);
    u64 issued = ticket->mark ?: stamp > ticket->started ? stamp : ticket->started;
    add_stage(ticket, STAGE_QUEUE, time_between(ticket->started, issued));
    add_stage(ticket, STAGE_DEVICE, time_between(issued, now));
}

/*
 * dm-multipath ends a request again once all its bytes are done. NVMe multipath ends one after
 * taking its bios away for another path, where they will be counted.
 */
static __always_inline bool has_lost_its_bios(struct request* rq, u32 op) {
    return !rq->bio && op != REQ_OP_FLUSH && op < FIRST_PASSTHROUGH_OP;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_complete, struct request* rq, blk_status_t error, unsigned int bytes) {
    struct gendisk* disk = disk_of_request(rq);
    if (!disk) return 0;
    announce_completion(disk);
    u32 op = rq->cmd_flags & REQ_OP_MASK;
    if (!bytes && has_lost_its_bios(rq, op)) {
        if (settings.stages && disk->flags & settings.hidden_disk)
            count_action(disk, op, ACTION_FAILOVER);
        return 0;
    }
    struct ticket ticket = {};
    struct bio* ticketed = ticketed_bio(rq);
    redeem_ticket(ticketed, OF_REQUEST, &ticket);
    ticket.series =
        (struct series){sequence_of(disk, TYPED), partition_of_request(rq), op, BLOCK_LATENCY};
    ticket.bytes += bytes;
    ticket.failed |= error != 0;

    struct meter* meter = find_meter(&ticket.series, disk->disk_name);

    /* A write in a flush sequence completes again, with no bytes, when its flushes are done. */
    if (bytes < rq->__data_len || (op != REQ_OP_FLUSH && rq->rq_flags & settings.rqf_flush_seq)) {
        if (meter) meter_amount(meter, (struct measure){.bytes = bytes});
        follow_request(rq->biotail, &ticket); /* the bio that will be left last */
        return 0;
    }

    u64 now = bpf_ktime_get_ns();
    /* The device never sees an empty write: it sees the flush, which may serve several. */
    if (op == REQ_OP_WRITE && !ticket.bytes && !rq->nr_phys_segments)
        ticket.series.op = REQ_OP_FLUSH;
    else if (meter)
        meter_request(rq, meter, &ticket, bytes, now);
    if (!ticket.weight) return 0;
    if (rq->bio != rq->biotail) ticket.bytes = BPF_CORE_READ(ticketed, bi_iter.bi_size);
    sample_request(rq, &ticket, now);
    return 0;
}
