/* Everything that differs between kernels, and the kernel's macros, which BTF does not carry. */
#pragma once

#include "source.h"

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define REQ_OP_MASK 0xff

static __always_inline bool runs_user_code(const struct task_struct* task) {
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

/* Linux 6.11, "block: move the io_stat flag setting to queue_limits". */
struct queue_limits___features {
    unsigned int features;
} __attribute__((preserve_access_index));

#define QUEUE_FLAG_IO_STAT 7
#define BLK_FEAT_IO_STAT (1u << 4)

static __always_inline bool queue_has_iostats(struct request_queue* queue) {
    struct queue_limits___features* limits = (void*)&queue->limits;
    if (bpf_core_field_exists(limits->features)) return limits->features & BLK_FEAT_IO_STAT;
    return queue->queue_flags & 1ul << QUEUE_FLAG_IO_STAT;
}
