/* What the BPF programs and the daemon both see. Never stored or sent, so free to change. */
#pragma once

#include "unwind_abi.h"

#ifdef __cplusplus
#include <linux/types.h>
namespace iolens::abi {
#endif

enum {
    MAX_FRAMES = 127, /* of each of the kernel and user stacks: perf_event_max_stack's default */
    MAX_TABLES = 8,   /* of one source */
    MAX_TREES = 8,
    COMM_SIZE = 16,
    NAME_SIZE = 32,
    TITLE_SIZE = 48,
    FILE_PATH_BYTES = 384,
    HISTOGRAM_BUCKETS = 304, /* up to 2^40: 18 minutes in nanoseconds */
};

enum loss {
    LOSS_TOTALS_FULL,
    LOSS_SAMPLES_FULL,
    LOSS_STACKS_FULL,
    LOSS_STACK_FAILED,
    LOSS_IN_FLIGHT_FULL,
    LOSS_UNTIMED,
    LOSS_UNTRACKED,
    LOSS_FOLDED,
    LOSS_CAUSES,
};

/* The sizes of one generation of a source's tables: powers of two, fixed at load. */
struct limits {
    __u32 meters;
    __u32 samples;
    __u32 origins;
    __u32 origin_log_bytes;
    __u32 tickets; /* which have no generations */
    __u32 page_bytes;
};

/* A process whose descendants are marked. */
struct tree {
    __u32 id; /* 0 ends a list */
    __u32 pid;
    __u32 pid_namespace; /* the inode of the one that it was started in, or 0 for the host's */
};

/* Written by the daemon while the programs run. */
struct control {
    __u32 generation;      /* 0 or 1: the half of every table that the programs write to */
    __u32 epoch;           /* counts seconds */
    __u32 stack_quota;     /* stacks per epoch for each budget */
    __u32 under_bpf_locks; /* whether the hooks may run while BPF holds a lock of its own */
    __u32 meter_shift;     /* CPUs whose numbers differ only in so many low bits share meters */
    __u32 reenters;        /* the kernel lets a program interrupt itself */
    __u32 resting;         /* follow what has begun to its end, but begin nothing */
    struct tree trees[MAX_TREES];
    __u64 attached_at; /* the hooks saw nothing for a while before this */
};

/* What a row is about. `table` is an index into the source's tables; the rest is the source's. */
struct series {
    __u64 subject;
    __u32 detail;
    __u16 op;
    __u16 table;
};

struct measure {
    __u64 count;
    __u64 sum;
    __u64 max;
    __u64 bytes;
    __u64 errors;
    __s64 unended; /* see profile.proto */
};

/* The exact totals of one series on one CPU, or on a few. */
struct meter {
    __u64 key;         /* 0 while free */
    __u32 usual_bytes; /* of the first request, plus one: its like need no meter of sizes */
    __u32 usual_count;
    struct measure measure;
    struct series series;
    char subject_name[NAME_SIZE]; /* the subject may be gone by the time of the drain */
    __u32 buckets[HISTOGRAM_BUCKETS];
} __attribute__((aligned(64)));

/* The weighted events of one series, origin and histogram bucket. */
struct sample_row {
    __u64 key; /* 0 while free */
    struct series series;
    struct measure measure;
    __u64 origin;
    __u64 began; /* of a wait that is booked in several parts, which it joins; or 0 */
    __u32 taken;
    __u32 bucket;
};

enum task_kind { TASK_USER, TASK_KERNEL, TASK_IO_WORKER };
enum { FOLDED_ID = 0x7fffffff }; /* stands for several threads, or processes */

enum file_kind {
    NO_FILE,
    FILE_AS_SEEN,    /* the path starts at the root of a process */
    FILE_WITHIN,     /* it starts at the root of the file system */
    FILE_SYSTEM_OWN, /* metadata, or the journal */
};

struct file_name {
    __u64 inode;
    __u32 device; /* the file system's */
    __u32 dirtier_pid;
    char dirtier[COMM_SIZE]; /* of what another thread writes back */
    char type[10];
    __u16 used;
    __u16 mount_at; /* where the names of the mount point start */
    __u8 kind;
    __u8 whole : 1;              /* the path reaches that root */
    __u8 mounted_whole : 1;      /* the mount shows all of the file system */
    char names[FILE_PATH_BYTES]; /* from the file upwards; each ends with a NUL */
};

/*
 * Who did it, and from where. In the log it is followed by the source's note, if it has one, the
 * kernel and then the user frames, and as much of a file_name as is used.
 */
struct origin {
    __u64 id; /* a hash of everything after it, frames included */
    __u64 cgroup;
    __u64 user_stack_of;      /* an earlier origin of the same sleep, or 0 */
    struct process_key space; /* that the user frames are in: a new child's may be its parent's */
    __u32 pid;
    __u32 tid;
    __u32 tree;
    __u32 stash : 31; /* where the user stack waits for its tables, or 0 */
    __u32 has_title : 1;
    char comm[COMM_SIZE];
    char title[TITLE_SIZE]; /* the start of the first argument */
    __u8 kernel_frames;
    __u8 user_frames;
    __u16 note_bytes;
    __u8 file_words;
    __u8 kind;
    __u8 interrupted; /* taken by a sampling interrupt, not by a hook */
    __u8 truncated;   /* the user stack does not reach its start */
};

struct late_walk {
    __u64 free_before;
    __u64 stash;
    /* The results. */
    __u32 depth;
    __u32 end;
    __u64 frames[MAX_FRAMES];
};

struct origin_log {
    __u64 used; /* bytes asked for, which can be more than there are */
    __u8 bytes[0];
};

enum {
    MAX_NOTE_BYTES = 80,
    MAX_ORIGIN_BYTES = sizeof(struct origin) + MAX_NOTE_BYTES + 2 * MAX_FRAMES * sizeof(__u64) +
                       sizeof(struct file_name)
};

struct losses {
    __u64 count[MAX_TABLES][LOSS_CAUSES];
    __u64 capture_ns; /* the CPU time that stacks took */
    __u64 captures;
};

/* An operation in flight, from the hook that starts it to the one that ends it. */
struct ticket {
    struct series series;
    __u64 started;
    __u64 mark; /* the source's */
    __u64 origin;
    __u32 bytes;
    __u32 weight : 31; /* 0 when it is only timed, not sampled */
    __u32 failed : 1;
};

/* A cache line, so that an operation writes to no other's. */
struct ticket_slot {
    __u64 key;       /* 0 while free */
    __u64 displaced; /* tickets that found this slot taken, and are in another */
    struct ticket ticket;
} __attribute__((aligned(64)));

enum { SLOW_GROUPS = 8, SLOWEST_KEPT = 10 };

struct slow_operation {
    struct series series;
    __u64 origin; /* 0 if it was not sampled */
    __u64 started;
    __s64 offset; /* negative if it has none */
    __u32 bytes;
    __u32 failed;
    struct file_name file; /* if there is no origin */
};

/* The slowest of a group of series, in one generation. */
struct slowest {
    __u64 floor; /* the least of the next */
    __u64 duration[SLOWEST_KEPT];
    struct slow_operation operation[SLOWEST_KEPT];
} __attribute__((aligned(64)));

static inline __attribute__((always_inline)) __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

enum { ORIGIN_HASH_SEED = 0x13198a2e };

/* Eight buckets per power of two, so a bucket's middle is within 6.25% of all that it holds. */
static inline __attribute__((always_inline)) __u32 histogram_bucket(__u64 value) {
    __u32 shift = 0;
    if (value >= 1ULL << 40) return HISTOGRAM_BUCKETS - 1;
    /* Without branches: latencies would defeat the predictor, and paths burden the verifier. */
    for (__u32 step = 32; step; step /= 2)
        shift += step & (__u32)((__s64)(7 - (value >> shift >> step)) >> 63);
    return shift * 8 + (__u32)(value >> shift);
}

/* block: the subject is the disk's sequence number, and the detail a partition and a kind. */

enum block_table {
    BLOCK_LATENCY,
    BLOCK_STUCK,
    BLOCK_STAGE,
    BLOCK_SIZES,
    BLOCK_ACTION,
    BLOCK_SLOW,
    CACHE_READS
};
enum block_stage {
    /* The submitter sleeps in these. */
    STAGE_TAG,
    STAGE_WBT,
    STAGE_IOCOST,
    STAGE_IO_LATENCY,
    SLEEPING_STAGES,

    STAGE_LIMIT = SLEEPING_STAGES,
    STAGE_QUEUE,
    STAGE_DEVICE,
};
enum block_action {
    ACTION_BACK_MERGE,
    ACTION_FRONT_MERGE,
    ACTION_REQUEST_MERGE,
    ACTION_SPLIT,
    ACTION_REQUEUE,
    ACTION_FAILOVER,
};
enum { BLOCK_KIND_SHIFT = 8, MAX_STUCK = 256 };

/* The tracepoints whose bio or request is not always their first argument. */
enum block_tracepoint {
    AT_GETRQ,
    AT_RQ_ISSUE,
    AT_RQ_MERGE,
    AT_RQ_REQUEUE,
    AT_BIO_BACKMERGE,
    AT_BIO_FRONTMERGE,
    AT_SPLIT,
    AT_BIO_QUEUE,
    AT_BIO_REMAP,
    BLOCK_TRACEPOINTS
};

struct block_settings {
    __u32 argument[BLOCK_TRACEPOINTS];
    __u32 hidden_disk; /* a flag */
    __u32 rqf_flush_seq;
    __u32 rqf_io_stat;
    __u32 bio_trace_completion;
    __u32 stages;
    __u32 parking;        /* whether bios that a cgroup limit holds back are followed */
    __u32 eviction_slots; /* a power of two, or 0 without the event cache */
};

struct block_state {
    struct {
        __u64 start;
        __u64 size;
    } waits[SLEEPING_STAGES]; /* the function of each */
    __u64 bio_hooks;
    __u64 issue_hook;
    /* Sampled requests, an estimate of those with a wrong time of issue, and whether one had none.
     */
    __u64 sampled;
    __u64 batched;
    __u64 unstamped;
};

struct block_scan {
    __u64 started_before;
    __u32 directory; /* a descriptor of /sys/block/NAME */
    __u32 jiffy_ns;
    __u32 requeue_list; /* its offset in struct nvme_ns_head, or 0 if that is not known */
    /* The results. */
    __u32 found;
    __u64 diskseq;
    __u32 request_based;
    __u32 is_nvme_head;
    __u32 parked[2];
    __u32 limiting; /* a cgroup limit has held something back in the last quarter of a second */
    struct ticket stuck[MAX_STUCK]; /* `mark` tells them apart; `started` is 0 if it is not known */
};

/* cache: the detail is whether the pages had been evicted. */

/* fsync: the subject is a mount's id and the process's root, and the detail a sync_sight. */

enum sync_table { SYNC_CALLS, SYNC_SLOW };
enum sync_op { SYNC_ALL, SYNC_DATA, NO_SYNC };
enum sync_sight { SEEN_WHOLE, SEEN_TO_START };

/* aio and uring: the detail is whether the operation was punted to a worker. */

enum file_op { FILE_READ, FILE_WRITE, FILE_FSYNC, FILE_FALLOCATE, FILE_OPS };

/* lock: the op is the contention tracepoints' flags. The detail of a holder is its state. */
enum lock_table { LOCK_WAITS, LOCK_HOLDERS };
enum lock_flag {
    LOCK_SPIN = 1,
    LOCK_FOR_READ = 2,
    LOCK_FOR_WRITE = 4,
    LOCK_RT = 8,
    LOCK_PERCPU = 16,
    LOCK_MUTEX = 32
};
enum holder_state { HOLDER_RUNNING, HOLDER_PREEMPTED, HOLDER_BLOCKED };
enum { MAX_LOCK_PATTERNS = 40, NO_OFFSET = 0x7fffffff };

/* A lock in a structure. All are offsets from the structure's start, but for via[1]. */
struct lock_pattern {
    __u32 spins;
    __u32 lock;
    __u32 via[2]; /* one or two pointers to follow */
    __u32 back;   /* where they must lead */
    __u32 back_is_pointer;
    __u32 inode;
    __u32 disk; /* a name */
};

struct lock_patterns {
    __u64 count;
    struct lock_pattern pattern[MAX_LOCK_PATTERNS];
};

/* A thread that others wait for. Nothing says when a lock is released, so check before use. */
struct holder {
    __u64 lock;
    __u64 since; /* when it left the CPU or, if that was later, was first waited for */
    __u64 booked_until;
    __u64 switches;
    __u32 tid;
    __u16 type;
    __u16 state;
};

struct waiter {
    __u64 lock;
    __u32 tid;
    __u32 type;
};

/* The programs of other sources that the one on sched_switch goes on to. */
enum switch_follower { FOLLOW_HOLDERS, FOLLOW_SUBMITTERS, SWITCH_FOLLOWERS };

/* What the sources tell each other of threads, by the low bits of their ids. */
enum { HOLDER_SLOTS = 1024, WAITER_SLOTS = 4096 };
struct thread_news {
    struct holder holders[HOLDER_SLOTS];
    struct waiter waiters[WAITER_SLOTS];
    __u64 needed_at[SWITCH_FOLLOWERS]; /* when a pass last found a wait of that source going on */
};

/* The request that a CPU last completed. */
struct last_completion {
    __u64 disk;
    __u64 jiffies;
};

struct lock_note {
    __u64 address; /* of a global lock, or a sleeping one that fits no pattern */
    __u64 pattern; /* its index plus one, or 0 */
    char holder[COMM_SIZE];
    char disk[NAME_SIZE];
};

#ifdef __cplusplus
}  // namespace iolens::abi
#endif
