/*
 * Each program is built twice. The full build needs the BPF of Linux 5.12; the one with BASIC_BPF
 * defined does the same work, more slowly, with that of 5.10. Only this file and atomic.h differ.
 */
#pragma once

#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* The verifier knows a typed pointer's target, and lets it be read without a helper. */
enum access { PROBED, TYPED };

#define READ(access, object, ...) \
    ((access) == TYPED ? ___arrow((object), __VA_ARGS__) : BPF_CORE_READ(object, __VA_ARGS__))

#ifdef BASIC_BPF
#define TASK_ACCESS PROBED
#define current_task() ((struct task_struct*)bpf_get_current_task())
#define passed_address(object) address_of(object)
/* The verifier then walks it anew at each call, so its loops belong in functions of their own. */
#define __takes_pointers static __attribute__((noinline, unused))
#else
#define TASK_ACCESS TYPED
#define current_task() bpf_get_current_task_btf()
/* In memory that a function which takes pointers reads, where it has become a number. */
#define passed_address(object) ((u64)(object))
/* A global function with a pointer among its arguments. */
#define __takes_pointers __noinline
#endif

/* For a task that is a hook's argument or the current one, and what it points to. */
#define OF_TASK(task, ...) READ(TASK_ACCESS, task, __VA_ARGS__)

/* The verifier lets no pointer become a number, except through memory. */
static __always_inline u64 address_of(const void* object) {
    u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &object);
    return address;
}

/* Half of a pointer is a number. */
static __always_inline u32 low_half(const void* object) {
    u32 low;
    asm("%0 = %1" : "=w"(low) : "w"((u32)(u64)object));
    return low;
}
