#pragma once

/* Programs can interrupt each other, so each has its own. */
enum {
    REQUEST_SCRATCH,
    BIO_SCRATCH,
    PARKED_SCRATCH,
    FAILURE_SCRATCH,
    PASS_SCRATCH,
    BACK_MERGE_SCRATCH,
    FRONT_MERGE_SCRATCH,
    REQUEST_END_SCRATCH,
    BIO_END_SCRATCH,
    BLOCK_SCRATCH_SLOTS
};
#define SCRATCH_SLOTS BLOCK_SCRATCH_SLOTS

#include "../news.h"
#include "../operation.h"
#include "../slowest.h"
#include "bio_files.h"

const volatile struct block_settings settings SEC(".rodata.settings") = {};
volatile struct block_state state SEC(".data.state") = {};

enum ticket_scope {
    OF_REQUEST,    /* on the bio that the request was allocated for */
    OF_BIO,        /* on a bio of a bio-based device */
    OF_PARKED_BIO, /* on a bio that a cgroup limit holds back */
    OF_SLEEP,      /* on a task; plus the stage that it sleeps in */
};

_Static_assert(OF_SLEEP + SLEEPING_STAGES <= TICKET_SCOPES, "too many scopes");

/* Its bio or request. */
static __always_inline void* subject_of(u64* ctx, enum block_tracepoint tracepoint) {
    return argument_at(ctx, settings.argument[tracepoint]);
}

/*
 * Native NVMe multipath passes each bio whole from this disk to a path, where it is measured. No
 * other bio-based disk has such a name. The disk may be changing.
 */
static __always_inline bool is_nvme_head(struct gendisk* disk) {
    u32 name = 0;
    bpf_core_read(&name, sizeof name, &disk->disk_name);
    return name == ('n' | 'v' << 8 | 'm' << 16 | 'e' << 24) && !BPF_CORE_READ(disk, queue, mq_ops);
}

/* An empty write exists only to ask for a flush. */
static __always_inline struct series bio_series(struct bio* bio, enum block_table table) {
    u32 op = bio->bi_opf & REQ_OP_MASK;
    return (struct series){
        .subject = sequence_of(disk_of_bio(bio, TYPED), TYPED),
        .detail = partition_of_bio(bio),
        .op = op == REQ_OP_WRITE && !bio->bi_iter.bi_size ? REQ_OP_FLUSH : op,
        .table = table,
    };
}

/* A kernel thread writes back for whichever cgroup dirtied the pages. Returns 0 for the task's own.
 */
static __always_inline u64 owning_cgroup(struct bio* bio) {
    if (runs_user_code(current_task()) || !bpf_core_field_exists(bio->bi_blkg)) return 0;
    struct cgroup* cgroup = bio->bi_blkg->blkcg->css.cgroup;
    return cgroup->root->hierarchy_id == 0 ? cgroup->kn->id : 0;
}

static __always_inline u64 capture_submitter(void* ctx, struct bio* bio, u32 table,
                                             u32 scratch_slot) {
    name_bio(scratch_slot, address_of(bio), bpf_get_current_task(),
             (u64)file_in_first_argument(current_task()));
    return capture_origin(ctx, (struct capture_request){.table = table,
                                                        .scratch_slot = scratch_slot,
                                                        .cgroup = owning_cgroup(bio),
                                                        .names_file = true});
}

/* A large one is likelier to be sampled, or a few of them among many small ones would make a guess
 * of the bytes. */
static __always_inline u64 size_of_bio(struct bio* bio) {
    enum { BYTES_THAT_COUNT_AS_ONE_MORE = 32 << 10 };
    return 1 + (bio->bi_io_vec ? bio->bi_iter.bi_size / BYTES_THAT_COUNT_AS_ONE_MORE : 0);
}

static __always_inline void maybe_capture_submitter(void* ctx, struct bio* bio,
                                                    struct ticket* ticket, u32 scratch_slot) {
    ticket->weight = spend_budget(hash_series(&ticket->series), size_of_bio(bio));
    if (ticket->weight)
        ticket->origin = capture_submitter(ctx, bio, ticket->series.table, scratch_slot);
}

/* At its end, when the bio still has its pages. `sector` is where it began. */
__takes_pointers int keep_slow_io(u32 scratch_slot, struct ticket* ticket, u64 latency, u64 bio,
                                  u64 sector) {
    struct naming* naming = element(&namings, scratch_slot);
    if (!ticket || !naming) return 0;
    s64 offset = name_bio(scratch_slot, bio, 0, 0);
    if (offset < 0 && ticket->bytes) offset = sector * 512;
    ticket->series.table = BLOCK_SLOW;
    keep_slow(slow_group(ticket->series.subject), ticket, latency, offset, &naming->file);
    ticket->series.table = BLOCK_LATENCY;
    return 0;
}

static __always_inline void add_stage(const struct ticket* ticket, enum block_stage stage,
                                      u64 time) {
    struct ticket part = {
        .series = ticket->series, .origin = ticket->origin, .weight = ticket->weight};
    part.series.table = BLOCK_STAGE;
    part.series.detail |= stage << BLOCK_KIND_SHIFT;
    if (part.weight) add_sample(&part, time);
}

enum { MAX_BIOS_PER_REQUEST = 1024, BIOS_PER_SKIP = 32 };

/* Returns the first of the next few bios that has a ticket, or else the one after them. */
__noinline u64 skip_unticketed(u64 first) {
    struct bio* bio = (void*)first;
    for (u32 i = 0; i < BIOS_PER_SKIP && bio && !has_ticket((u64)bio, OF_REQUEST); i++)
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
