#pragma once

#define NOTE_TYPE struct lock_note
#define SCRATCH_SLOTS LOCK_SCRATCH_SLOTS

/* Programs can interrupt each other, so each has its own scratch slot, and its own meters. */
enum lock_program {
    AT_BEGIN,
    AT_END,
    AT_SWITCH,
    AT_TICK,
    AT_PASS,
    IN_MUTEX,
    IN_MUTEX_KILLABLE,
    IN_MUTEX_INTERRUPTIBLE,
    IN_RWSEM_READ,
    IN_RWSEM_WRITE,
    LOCK_SCRATCH_SLOTS,
};

#include "../news.h"
#include "../timing.h"
