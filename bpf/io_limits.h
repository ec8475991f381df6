/* Whether cgroups' I/O limits are holding anything back. All that this reads may be changing. */
#pragma once

#include "compat.h"

/* In jiffies: when this cgroup's limits on one disk last let I/O go, or are next to. */
__noinline u64 release_time_of(u64 group) {
    struct blkcg_gq* blkg = (void*)group;
    if (!bpf_core_field_exists(struct request_queue, td)) return 0;
    struct throtl_data* limits = BPF_CORE_READ(blkg, q, td);
    for (u32 i = 0; limits && i < sizeof blkg->pd / sizeof(void*); i++) {
        struct throtl_grp* policy = pointer_at(&blkg->pd, i);
        if (BPF_CORE_READ(policy, td) == limits) return BPF_CORE_READ(policy, disptime);
    }
    return 0;
}

/* Of any cgroup. In v1 their I/O goes straight to the disk's queue, and in v2 through the root's.
 */
static __always_inline bool has_limited_since(struct request_queue* queue, u64 jiffies) {
    struct throtl_data* limits = BPF_CORE_READ(queue, td);
    u64 parked = (u64)pointer_at(&limits->nr_queued, 0);
    return limits &&
           (parked || BPF_CORE_READ(limits, service_queue.pending_timer.expires) > jiffies ||
            release_time_of((u64)BPF_CORE_READ(queue, root_blkg)) > jiffies);
}
