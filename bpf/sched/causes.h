/* Whom a sleep waits for, and who ended it. Only sampled sleeps pay for this. */
#pragma once

#include "../io_limits.h"
#include "files.h"

enum { WAKER_FRAMES = 48 };

struct waker_frames {
    u64 address[WAKER_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct waker_frames);
} waker_stacks SEC(".maps");

__noinline u32 kind_of_waker_code(u64 address) {
    for (u32 i = 0; i < MAX_WAKER_CODE; i++)
        if (address - state.wakers[i].start < state.wakers[i].size) return state.wakers[i].kind;
    return WAKER_THREAD;
}

/* The innermost frame that tells decides. Only a whole stack without one clears the thread. */
__takes_pointers u32 classify_waker(const struct waker_frames* frames) {
    for (u32 i = 0; frames && state.wakers[0].size && i < WAKER_FRAMES; i++) {
        if (!frames->address[i]) return i ? WAKER_THREAD : WAKER_UNKNOWN;
        u32 kind = kind_of_waker_code(frames->address[i]);
        if (kind != WAKER_THREAD) return kind;
    }
    return WAKER_UNKNOWN;
}

/* In the waker's context. An interrupt has nothing to do with the thread that it lands on. */
static __always_inline void note_waker(void* ctx, struct thread* sleeper) {
    struct waker_frames* frames = element(&waker_stacks, 0);
    struct last_completion* last = element(&completions, 0);
    if (!frames || !last) return;
    u64 started = bpf_ktime_get_ns();
    bpf_get_stack(ctx, frames, sizeof *frames, 0);
    u32 kind = classify_waker(frames);
    struct waker* waker = &sleeper->waker;
    *waker = (struct waker){};
    if (kind == WAKER_THREAD) {
        waker->id = (u32)bpf_get_current_pid_tgid();
        bpf_get_current_comm(waker->name, COMM_SIZE);
        if (!waker->id) kind = WAKER_INTERRUPT; /* passed on by an idle CPU */
    } else if (kind == WAKER_DISK && bpf_jiffies64() - last->jiffies <= 2) {
        struct gendisk* disk = (void*)last->disk;
        waker->id = sequence_of(disk, PROBED);
        BPF_CORE_READ_STR_INTO(&waker->name, disk, disk_name);
    }
    sleeper->waker_kind = kind;
    charge_to_stacks(started, 0);
}

__noinline int was_limited_on_disk(u64 group, u64 jiffies) {
    enum { DEEPEST = 8 };
    struct blkcg_gq* blkg = (void*)group;
    if (!bpf_core_field_exists(struct request_queue, td) ||
        !has_limited_since(BPF_CORE_READ(blkg, q), jiffies))
        return false;
    /* The root has no limits, and all others' I/O passes it. */
    for (u32 i = 0; i < DEEPEST && BPF_CORE_READ(blkg, parent); i++) {
        if (release_time_of((u64)blkg) > jiffies) return true;
        blkg = BPF_CORE_READ(blkg, parent);
    }
    return false;
}

/* A limit parks the bio, and its submitter sleeps as it would for the disk. */
__noinline int was_io_limited(u64 cgroups, u64 slept) {
    enum { MOST_DISKS = 32 };
    if (!bpf_core_field_exists(struct request_queue, td) || slept < settings.jiffy_ns) return false;
    struct blkcg* blkcg = pointer_at(&((struct css_set*)cgroups)->subsys,
                                     bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id));
    if (!BPF_CORE_READ(blkcg, css.parent)) return false;
    u64 jiffies = bpf_jiffies64() - slept / settings.jiffy_ns;
    struct hlist_node* link = BPF_CORE_READ(blkcg, blkg_list.first);
    for (u32 i = 0; i < MOST_DISKS && link; i++, link = BPF_CORE_READ(link, next))
        if (was_limited_on_disk((u64)link - bpf_core_field_offset(struct blkcg_gq, blkcg_node),
                                jiffies))
            return true;
    return false;
}

static __always_inline void note_io_limit(struct sleep_note* note, struct thread* thread,
                                          struct task_struct* task, u64 now) {
    if (settings.wants_wall && thread->sleep.state == BLOCKED)
        note->io_limited =
            was_io_limited((u64)BPF_CORE_READ(task, cgroups), time_between(thread->since, now));
}

/* The process whose lock in this list has waiters, or 0 if there is not exactly one. */
__noinline u32 find_file_lock_holder(u64 list) {
    enum { MOST_LOCKS = 64 };
    volatile int holder = 0;
    void* link = pointer_at((void*)list, 0);
    for (u32 i = 0; i < MOST_LOCKS && link; i++, link = pointer_at(link, 0)) {
        if ((u64)link == list) return holder > 0 ? holder : 0;
        struct granted_lock lock = read_granted_lock(link);
        if (!lock.has_waiters) continue;
        if (holder && holder != lock.pid) break;
        holder = lock.pid;
    }
    return 0;
}

/* Of a sleep that goes on. The source of `lock` says which of the kernel's locks it is for. */
static __always_inline void note_holder(struct sleep_note* note, struct task_struct* task) {
    struct waiter* waiter = find_waiter(task->pid);
    if (waiter && state_of(task)) {
        u32 type = waiter->type;
        struct lock_state lock = read_awaited_lock(waiter->lock, type);
        struct task_struct* owner = lock.owner;
        note->awaits_lock = lock.has_waiters;
        note->lock_type = type;
        if (lock.has_waiters) note->holder = BPF_CORE_READ(owner, pid);
        return;
    }
    if (!runs_user_code(task)) return;
    struct syscall call = syscall_of(task);
    enum call_class class = class_of(&call);
    if (class != CALL_LOCKS && class != CALL_FLOCKS) return;
    struct file* file = file_of(task, call.argument[0]);
    struct file_lock_context* locks = BPF_CORE_READ(file, f_inode, i_flctx);
    u64 flocks = (u64)&locks->flc_flock, ranges = (u64)&locks->flc_posix;
    note->holder = find_file_lock_holder(class == CALL_FLOCKS ? flocks : ranges);
}
