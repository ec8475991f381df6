/* What the table compiler, the daemon and bpf/unwind.h share. */
#pragma once

#ifdef __cplusplus
#include <linux/types.h>
namespace iolens::abi {
#endif

/*
 * How to find a frame's canonical frame address (CFA): the stack pointer that its caller had.
 */
enum unwind_kind {
    UNWIND_UNKNOWN,       /* DWARF that these rules cannot express */
    UNWIND_SP,            /* sp + cfa */
    UNWIND_FP,            /* fp + cfa */
    UNWIND_AT_SP,         /* one word more than what is stored at sp + cfa */
    UNWIND_AT_FP,         /* what is stored at fp + cfa; the caller's fp is at fp */
    UNWIND_PLT,           /* sp + 8, and 8 more from byte `cfa` of each 16-byte stub */
    UNWIND_SIGNAL,        /* the interrupted registers are on the stack */
    UNWIND_OUTERMOST,     /* there is no caller */
    UNWIND_FRAME_POINTER, /* there is no table for this code */
};

enum { FP_UNCHANGED = 0, FP_LOST = 127 };

/* All but the first are for processors whose calls put the return address in a register. */
enum return_place {
    RETURN_BELOW_CFA,
    RETURN_IN_REGISTER,
    RETURN_ABOVE_FP,
    RETURN_IN_SLOT, /* the rule's `fp` says where, and the frame pointer is unchanged */
    RETURN_IN_SLOT_FP_LOST,
};

/* Offsets are in words. */
struct unwind_rule {
    __s16 cfa;
    __s8 fp; /* where the caller's frame pointer is saved, from the CFA */
    __u8 kind : 4;
    __u8 return_at : 3;
    __u8 from_base : 1; /* `fp` is from the register that the CFA is from: the frame is large */
};

/* It holds from this offset in the file to the next row's. */
struct unwind_row {
    __u32 offset;
    struct unwind_rule rule;
};

enum { MAX_MAPPINGS = 160, MAX_PROCESSES = 1024, MAX_UNWIND_TABLES = 2048, MAX_ROWS_LOG2 = 22 };

struct code_mapping {
    __u64 start;
    __u32 length;
    __u32 offset; /* in the file */
    __u64 table;  /* 0 if it is no file */
};

/* Tells one program that a process runs from another, and from another process of the same ID. */
struct process_key {
    __u64 image;    /* its start time, plus the count of its execs */
    __u64 code_end; /* as in /proc/PID/stat, by which the daemon checks what it reads */
    __u32 pid;
    __u32 padding;
};

struct process_code {
    __u64 image;
    __u64 version;      /* of these mappings */
    __u64 code_pages;   /* when they were asked for: dlopen and dlclose change it */
    __u64 address_bits; /* that the addresses of its code can have */
    __u64 count;
    struct code_mapping mappings[MAX_MAPPINGS]; /* ascending */
};

/* A stack could not be followed past `address`. */
struct unwind_request {
    struct process_key process;
    __u64 address;
    __u64 code_pages;
};

enum walk_end { WALK_GOING, WALK_WHOLE, WALK_CUT, WALK_NEEDS_TABLE };

enum { STASHES = 64, STASH_BYTES = 32 << 10 };

struct stash {
    __u64 taken_at; /* 0 while free */
    struct process_key process;
    __u64 registers[4];
    __u64 start;
    __u64 size;
    __u8 bytes[STASH_BYTES];
};

#ifdef __cplusplus
}  // namespace iolens::abi
#endif
