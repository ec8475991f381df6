/*
 * Devices without requests: most of dm, md and zram. These hooks run for every bio of every device,
 * so the daemon attaches them only while there is such a device.
 */
#pragma once

#include "waits.h"

SEC("tp_btf/block_bio_queue")
int on_bio_queue(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_BIO_QUEUE);
    struct gendisk* disk = disk_of_bio(bio, TYPED);
    if (disk->queue->mq_ops || is_nvme_head(disk)) return 0;
    struct ticket ticket = {.series = bio_series(bio, BLOCK_LATENCY),
                            .mark = bio->bi_iter.bi_sector,
                            .bytes = bio->bi_iter.bi_size};
    if (!end_parking(bio, &ticket)) maybe_capture_submitter(ctx, bio, &ticket, BIO_SCRATCH);
    start_operation(bio, OF_BIO, &ticket);
    return 0;
}

/* A bio that is passed down whole will not complete on this device. */
SEC("tp_btf/block_bio_remap")
int on_bio_remap(u64* ctx) {
    struct bio* bio = subject_of(ctx, AT_BIO_REMAP);
    cancel_ticket(bio, OF_BIO);
    return 0;
}

SEC("tp_btf/block_bio_complete")
int BPF_PROG(on_bio_complete, struct request_queue* queue, struct bio* bio) {
    struct gendisk* disk = disk_that_completes(queue, bio);
    struct ticket ticket = {};
    if (!redeem_ticket(bio, OF_BIO, &ticket) || sequence_of(disk, TYPED) != ticket.series.subject)
        return 0;
    u64 latency = time_between(ticket.started, bpf_ktime_get_ns());
    ticket.failed = bio->bi_status != 0;
    finish_operation(&ticket, latency, disk->disk_name);
    if (is_slow(slow_group(ticket.series.subject), latency))
        keep_slow_io(BIO_END_SCRATCH, &ticket, latency, address_of(bio), ticket.mark);
    if (!settings.stages) return 0;

    add_stage(&ticket, STAGE_DEVICE, latency);
    ticket.series.table = BLOCK_SIZES;
    struct meter* sizes = find_meter(&ticket.series, NULL);
    if (sizes) meter_value(sizes, ticket.bytes);
    return 0;
}

/* With no path left, an NVMe head fails the bio itself. Attached only while there is a head. */
SEC("tp_btf/block_bio_complete")
int BPF_PROG(on_pathless_failure, struct request_queue* queue, struct bio* bio) {
    if (!bio->bi_status || !is_nvme_head(disk_of_bio(bio, TYPED))) return 0;
    struct ticket ticket = {.series = bio_series(bio, BLOCK_LATENCY), .failed = true};
    if (!end_parking(bio, &ticket)) maybe_capture_submitter(ctx, bio, &ticket, FAILURE_SCRATCH);
    finish_operation(&ticket, 0, disk_of_bio(bio, TYPED)->disk_name);
    return 0;
}
