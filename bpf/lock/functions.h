/* Before Linux 5.19 there are no tracepoints: the slow paths of mutexes and rwsems stand in. */
#pragma once

#include "sleeping.h"

/* The daemon names the function. The lock is its first argument. */
#define HOOK_SLOW_PATH(name, type, program)                                       \
    SEC("fentry")                                                                 \
    int enter_##name(u64* ctx) {                                                  \
        return begin_sleeping_wait(address_of((void*)ctx[0]), type);              \
    }                                                                             \
    SEC("fexit")                                                                  \
    int leave_##name(u64* ctx) {                                                  \
        return end_sleeping_wait(ctx, address_of((void*)ctx[0]), false, program); \
    }

HOOK_SLOW_PATH(mutex, LOCK_MUTEX, IN_MUTEX)
HOOK_SLOW_PATH(mutex_killable, LOCK_MUTEX, IN_MUTEX_KILLABLE)
HOOK_SLOW_PATH(mutex_interruptible, LOCK_MUTEX, IN_MUTEX_INTERRUPTIBLE)
HOOK_SLOW_PATH(rwsem_read, LOCK_FOR_READ, IN_RWSEM_READ)
HOOK_SLOW_PATH(rwsem_write, LOCK_FOR_WRITE, IN_RWSEM_WRITE)
