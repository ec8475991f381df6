/*
 * The one routine that takes stacks, and the table of weighted samples that refer to them.
 * Both write to arrays alone, so they are safe under any lock.
 */
#pragma once

#include "files/path.h"
#include "tree.h"
#include "user_stack.h"

/* A source that defines this fills the note before each capture. */
#ifndef NOTE_TYPE
#define NOTE_TYPE \
    struct {}
#endif

struct capture {
    struct origin origin;
    NOTE_TYPE note;
    u64 frames[2 * MAX_FRAMES + sizeof(struct file_name) / sizeof(u64)]; /* and then that */
};

_Static_assert(sizeof((struct capture){}.note) % sizeof(u64) == 0,
               "the frames must follow the note");
_Static_assert(sizeof(struct capture) <= MAX_ORIGIN_BYTES, "the note is too large");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_SLOTS);
    __type(key, u32);
    __type(value, struct capture);
} scratch SEC(".maps");

/* The ids that this generation's log holds. */
struct {
    ARRAY_OF(u64, SIZED_AT_LOAD);
} origin_ids SEC(".maps");

struct {
    ARRAY_OF(struct origin_log, 2);
} origin_logs SEC(".maps");

struct {
    ARRAY_OF(struct sample_row, SIZED_AT_LOAD);
} samples SEC(".maps");

/* A bit for each of those, which saves a drain from reading the free ones. */
struct {
    ARRAY_OF(u64, SIZED_AT_LOAD);
} claimed_samples SEC(".maps");

static __always_inline u64 capture_size(const struct capture* capture) {
    const struct origin* origin = &capture->origin;
    u64 words = (u64)origin->kernel_frames + origin->user_frames + origin->file_words;
    return sizeof *origin + sizeof capture->note + words * sizeof(u64);
}

enum { CAPTURE_WORDS = sizeof(struct capture) / sizeof(u64), WORDS_AT_ONCE = 16 };

/* Global, as are the other loops, so that the verifier walks each way out of it only once. */
__noinline u64 hash_words(u32 scratch_slot, u64 first, u64 end, u64 hash) {
    const u64* words = element(&scratch, scratch_slot);
    for (u32 i = 0; words && i < WORDS_AT_ONCE; i++) {
        u64 word = first + i;
        barrier_var(word);
        if (word >= end || word >= CAPTURE_WORDS) break;
        hash = mix(hash, words[word]);
    }
    return hash;
}

__noinline u64 hash_capture(u32 scratch_slot, u64 words) {
    u64 hash = ORIGIN_HASH_SEED;
    for (u64 first = 1; first < CAPTURE_WORDS && first < words; first += WORDS_AT_ONCE)
        hash = hash_words(scratch_slot, first, words, hash);
    return hash | 1;
}

/* False if this generation's log has it already. */
__noinline int is_new_origin(u64 id) {
    u32 claimed = claim_slot(&origin_ids, limits.origins, id);
    return claimed == NO_SLOT || claimed & FRESH_SLOT;
}

/* For the stack budget. */
static __always_inline void charge_to_stacks(u64 started, u32 captures) {
    struct losses* here = element(&losses, 0);
    if (!here) return;
    add_atomically(&here->capture_ns, bpf_ktime_get_ns() - started);
    add_atomically(&here->captures, captures);
}

enum { FOLDED_PART = 32 };

/* Logs a finished capture, once per generation, and returns its id. */
__noinline u64 log_origin(u32 scratch_slot, u32 table) {
    struct capture* capture = element(&scratch, scratch_slot);
    struct origin_log* log = element(&origin_logs, control.generation & 1);
    if (!capture || !log) return 0;
    u64 started = capture->origin.id;
    u64 size = capture_size(capture);
    u64 id = capture->origin.id = hash_capture(scratch_slot, size / sizeof(u64));
    if (started) charge_to_stacks(started, 1);
    if (!is_new_origin(id)) return id;
    /* The end of the log is kept for folded threads, which come last and have the most time. */
    u64 kept = capture->origin.tid == FOLDED_ID ? 0 : limits.origin_log_bytes / FOLDED_PART;
    u64 offset = log->used + kept < limits.origin_log_bytes ? reserve_part(&log->used, size) : -1;
    barrier_var(size);
    /* The log has room for one record past its limit. */
    if (offset < limits.origin_log_bytes && size <= sizeof *capture)
        bpf_probe_read_kernel(log->bytes + offset, size, capture);
    else
        note_loss(table, LOSS_STACKS_FULL);
    return id;
}

__noinline int add_user_stack(u32 scratch_slot, u32 may_ask) {
    struct capture* capture = element(&scratch, scratch_slot);
    struct walk* walk = element(&walks, scratch_slot);
    if (!capture || !walk) return 0;
    walk_user_stack(scratch_slot, walk, may_ask);
    u64 first = capture->origin.kernel_frames;
    u64 depth = walk->depth;
    barrier_var(first);
    barrier_var(depth);
    if (first > MAX_FRAMES || depth > MAX_FRAMES) return 0;
    bpf_probe_read_kernel(&capture->frames[first], depth * sizeof(u64), walk->frames);
    capture->origin.user_frames = depth;
    capture->origin.space = walk->process;
    capture->origin.truncated = walk->end != WALK_WHOLE;
    if (walk->end == WALK_NEEDS_TABLE) capture->origin.stash = stash_user_stack(scratch_slot);
    return 0;
}

__noinline int add_file_name(u32 scratch_slot) {
    struct capture* capture = element(&scratch, scratch_slot);
    struct naming* naming = element(&namings, scratch_slot);
    if (!capture || !naming) return 0;
    u64 size = finish_name(naming);
    u64 first = (u64)capture->origin.kernel_frames + capture->origin.user_frames;
    barrier_var(size);
    barrier_var(first);
    if (size > sizeof naming->file || first > 2 * MAX_FRAMES) return 0;
    bpf_probe_read_kernel(&capture->frames[first], size, &naming->file);
    capture->origin.file_words = size / sizeof(u64);
    return 0;
}

struct capture_request {
    u32 table;        /* where losses are counted */
    u32 scratch_slot; /* one per program: programs can interrupt each other */
    u64 cgroup;       /* 0 for the task's */
    struct task_struct*
        other; /* instead of the current task, one that is off its CPU: it has no user stack */
    u64 user_stack_of; /* see struct origin */
    bool unbudgeted;   /* its cost is bounded in another way */
    bool no_stacks;
    bool names_file; /* the caller has left a name in the scratch slot, if only a blank one */
    bool folded;     /* with the other threads of a large process, or else with other processes */
    bool interrupted;
    bool under_spinlock; /* any at all, so perhaps one of BPF's */
};

static __always_inline void identify(struct task_struct* task, bool folded, struct origin* origin) {
    enum { LARGE_PROCESS = 16 };
    origin->pid = !folded || OF_TASK(task, signal, nr_threads) >= LARGE_PROCESS
                      ? OF_TASK(task, tgid)
                      : FOLDED_ID;
    origin->tid = folded ? FOLDED_ID : OF_TASK(task, pid);
    origin->tree = recorded_tree_of(task);
    origin->kind = kind_of(task);
    __builtin_memset(origin->comm, 0, COMM_SIZE);
    if (!folded)
        bpf_probe_read_kernel_str(origin->comm, COMM_SIZE, task->comm);
    else if (origin->kind == TASK_KERNEL)
        __builtin_memcpy(origin->comm, "[other]", sizeof "[other]");
    else
        bpf_probe_read_kernel_str(origin->comm, COMM_SIZE, OF_TASK(task, group_leader)->comm);
}

/* Takes a task's identity and stacks. Returns their id, for add_sample(). */
static __always_inline u64 capture_origin(void* ctx, struct capture_request request) {
    struct capture* capture = element(&scratch, request.scratch_slot);
    if (!capture) return 0;
    struct task_struct* task = request.other ?: current_task();
    struct origin* origin = &capture->origin;
    __builtin_memset(origin, 0, sizeof *origin);
    /* Until log_origin(), which times the capture. */
    if (!request.unbudgeted) origin->id = bpf_ktime_get_ns();
    identify(task, request.folded, origin);
    origin->cgroup = request.cgroup ?: OF_TASK(task, cgroups, dfl_cgrp, kn, id);
    origin->user_stack_of = request.user_stack_of;
    origin->note_bytes = sizeof capture->note;
    origin->interrupted = request.interrupted;
    if (request.no_stacks) return log_origin(request.scratch_slot, request.table);

    u64 kernel = request.other ? bpf_get_task_stack(request.other, capture->frames,
                                                    MAX_FRAMES * sizeof(u64), 0)
                               : bpf_get_stack(ctx, capture->frames, MAX_FRAMES * sizeof(u64), 0);
    if (kernel > MAX_FRAMES * sizeof(u64)) {
        note_loss(request.table, LOSS_STACK_FAILED);
        kernel = 0;
    }
    origin->kernel_frames = kernel / sizeof(u64);
    if (!request.other && runs_user_code(task) && OF_TASK(task, mm)) {
        origin->has_title = bpf_probe_read_user_str(origin->title, TITLE_SIZE,
                                                    (void*)OF_TASK(task, mm, arg_start)) > 0;
        add_user_stack(request.scratch_slot, !request.under_spinlock && !control.under_bpf_locks);
    }
    if (request.names_file) add_file_name(request.scratch_slot);
    return log_origin(request.scratch_slot, request.table);
}

__noinline u32 claim_sample_slot(u64 key) {
    return claim_slot(&samples, limits.samples, key);
}

/* Returns its index. */
__takes_pointers u32 claim_sample(const struct ticket* seen, u32 bucket, u64 began) {
    if (!seen) return NO_SLOT;
    u64 key = mix(mix(hash_series(&seen->series), seen->origin + began), bucket) | 1;
    u32 slot = claim_sample_slot(key), index = slot & ~FRESH_SLOT;
    struct sample_row* sample = element(&samples, index);
    if (!sample) {
        note_loss(seen->series.table, LOSS_SAMPLES_FULL);
    } else if (slot & FRESH_SLOT) {
        u64* claimed = element(&claimed_samples, index / 64);
        if (claimed) add_atomically(claimed, 1ULL << index % 64);
        sample->series = seen->series;
        sample->origin = seen->origin;
        sample->began = began;
        sample->bucket = bucket;
    }
    return index;
}

static __always_inline struct sample_row* find_sample(const struct ticket* seen, u32 bucket,
                                                      u64 began) {
    return element(&samples, claim_sample(seen, bucket, began));
}

/* `earlier` of it was booked while it went on. */
__takes_pointers int add_ended_wait(const struct ticket* seen, u64 value, u64 earlier) {
    if (!seen) return 0;
    if (earlier > value) value = earlier;
    struct sample_row* sample =
        find_sample(seen, histogram_bucket(value), earlier ? seen->started : 0);
    if (!sample) return 0;
    u64 weight = seen->weight;
    add_atomically(&sample->taken, 1);
    add_atomically(&sample->measure.count, weight);
    add_atomically(&sample->measure.sum, weight * (value - earlier));
    add_atomically(&sample->measure.bytes, weight * seen->bytes);
    if (earlier) add_atomically(&sample->measure.unended, -(weight * earlier));
    if (seen->failed) add_atomically(&sample->measure.errors, weight);
    /* A lost race leaves another value of the same bucket. */
    if (value > sample->measure.max) sample->measure.max = value;
    return 0;
}

static __always_inline void add_sample(const struct ticket* seen, u64 value) {
    add_ended_wait(seen, value, 0);
}

/* Time alone: of a wait that goes on, which is counted when it ends. */
__takes_pointers int add_ongoing_wait(const struct ticket* seen, u64 time) {
    struct sample_row* sample = seen ? find_sample(seen, HISTOGRAM_BUCKETS, seen->started) : NULL;
    if (!sample) return 0;
    sample->taken = 1;
    add_atomically(&sample->measure.sum, time);
    add_atomically(&sample->measure.unended, time);
    return 0;
}

/* Of events that have no duration, and so are in no bucket. */
__takes_pointers int add_amount(const struct ticket* seen, u64 count, u64 sum) {
    struct sample_row* sample = seen ? find_sample(seen, HISTOGRAM_BUCKETS, 0) : NULL;
    if (!sample) return 0;
    u64 weight = seen->weight;
    add_atomically(&sample->taken, 1);
    add_atomically(&sample->measure.count, weight * count);
    add_atomically(&sample->measure.sum, weight * sum);
    add_atomically(&sample->measure.bytes, weight * seen->bytes);
    return 0;
}
