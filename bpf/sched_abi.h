/* What sched.bpf.c and the daemon both see. */
#pragma once

#include "abi.h"

#ifdef __cplusplus
namespace iolens::abi {
#endif

/*
 * In all three the detail is a system call. wall: the op is a thread_state, and the subject a
 * wall_part. offcpu: the op is a sleep_state. futex: the op is a futex_kind, there is no detail,
 * and the subject of a sample is an address. The daemon makes the others.
 */
enum sched_table { WALL, SLEEPS, FUTEX_WAITS, WALL_SLOW, WALL_STUCK, FACT_COUNTERS, FACT_SETTINGS };

enum thread_state { RUNNING, RUNNABLE, CPU_LIMITED, BLOCKED, IDLE, THREAD_STATES };
enum sleep_state { SLEEP_IO, SLEEP_UNINTERRUPTIBLE, SLEEP_INTERRUPTIBLE, NO_SLEEP };
enum futex_kind { FUTEX_MUTEX, FUTEX_PI_MUTEX, FUTEX_OTHER, NO_FUTEX };

/* The first three add up to a thread's time. */
enum wall_part {
    PART_ENDED,   /* a sleep that was sure to be sampled */
    PART_ONGOING, /* a sleep that goes on */
    PART_REST,    /* all other time, exact, without a stack */
    PART_CLUE,    /* a sleep that was sampled by chance: it tells what the rest was spent on */
};

enum { SYSCALL_NONE = 0xfffd, SYSCALL_FAULT, SYSCALL_KERNEL_THREAD, MAX_SYSCALLS = 512 };

/* What an interruptible sleep in a system call is. */
enum call_class {
    CALL_IDLES,
    CALL_BLOCKS,
    CALL_READS,   /* blocks on a file, and idles on anything else */
    CALL_FUTEX,   /* blocks on a mutex */
    CALL_LOCKS,   /* fcntl: blocks on a range of the file in its first argument */
    CALL_FLOCKS,  /* blocks on all of that file */
    CALL_SUBMITS, /* io_submit: offcpu has all its sleeps */
    CALL_REAPS,   /* blocks if the thread waits for its own AIO */
    CALL_URING,   /* idles, though it calls a wait for any request I/O, even on a socket */
};

/* What a system call's arguments are. These share a byte with its class. */
enum call_flag {
    CALL_CLASS_MASK = 0xf,
    CALL_HAS_FILE = 0x10,    /* the first */
    CALL_HAS_SIZE = 0x20,    /* the third */
    CALL_HAS_OFFSET = 0x40,  /* the fourth */
    CALL_AT_POSITION = 0x80, /* it has the file's own offset instead */
};

struct ledger_settings {
    __u32 wake_hook;
    __u32 switch_has_state;
    __u32 all_sleeps;
    __u32 wants_wall;
    __u32 wants_sleeps;
    __u32 wants_futexes;
    __u32 thread_slots; /* a power of two */
    __u32 jiffy_ns;
    __u8 calls[MAX_SYSCALLS];
};

enum waker_kind {
    WAKER_UNKNOWN,
    WAKER_THREAD,
    WAKER_DISK,
    WAKER_TIMER,
    WAKER_NETWORK,
    WAKER_INTERRUPT,
};

/* How many rows of their own threads can have in one drain. The others are folded. */
enum allowance { FOR_ACTIVE, FOR_EXITED, FOR_BLOCKED, FOR_IDLE, FOR_DORMANT, ALLOWANCES };
enum { MAX_WAKER_CODE = 16, ROWS_PER_ALLOWANCE = 512 };

struct ledger_state {
    __u64 pass_at;
    __u64 hook_ns; /* an estimate, from a few of the calls */
    __u32 spent[ALLOWANCES];
    __u32 threads; /* that the last pass visited */
    /* Code that tells, by being in a waker's stack, that the thread there is not the cause. */
    struct {
        __u64 start;
        __u32 size;
        __u32 kind;
    } wakers[MAX_WAKER_CODE];
};

struct waker {
    __u32 id; /* a thread's, or a disk's sequence number */
    char name[NAME_SIZE];
};

struct sleep_note {
    struct waker waker;
    __u32 holder; /* the thread that has the lock, or the process that has a file's */
    __u8 waker_kind;
    __u8 awaits_lock : 1;
    __u8 frozen : 1; /* by its cgroup */
    __u8 lock_type;
    __u8 io_limited; /* a limit held back I/O of its cgroup meanwhile */
} __attribute__((aligned(8)));

#ifdef __cplusplus
}  // namespace iolens::abi
#endif
