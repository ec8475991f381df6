/* Which file a sleep is for, and the slowest sleeps. */
#pragma once

#include "../files/pages.h"
#include "../slowest.h"
#include "sleeps.h"

/* Of a thread that is off its CPU, and has not been woken yet. */
static __always_inline u64 inode_awaited_by(struct task_struct* task, u32 scratch_slot) {
    if (!BPF_CORE_READ_BITFIELD(task, in_iowait)) return 0;
    return find_awaited_inode(scratch_slot, address_of(task), saved_stack_pointer(task));
}

/* The file whose page it waits for; else that of its call; else the directory that it looks in. */
__noinline int name_file_of_sleep(u32 scratch_slot, u64 task, u64 file, u64 inode) {
    if (file && !holds_stored_data(file)) file = 0;
    /* btrfs keeps its metadata in a regular file that has no name. */
    if (inode && type_of((void*)inode) == S_IFREG && (!file || first_name_of((void*)inode)))
        return name_by_its_user(scratch_slot, inode, file, task)
                   ?: name_within_file_system(scratch_slot, inode);
    if (name_open_file(scratch_slot, file, task)) return 0;
    struct nameidata* lookup = BPF_CORE_READ((struct task_struct*)task, nameidata);
    if (!lookup) return 0;
    struct place place = place_of(&lookup->path);
    return name_place(scratch_slot, place.mount, place.dentry, root_of(task));
}

static __always_inline struct file* file_of_call(struct task_struct* task) {
    if (!runs_user_code(task)) return NULL;
    struct syscall call = syscall_of(task);
    return traits_of(&call) & CALL_HAS_FILE ? file_of(task, call.argument[0]) : NULL;
}

/* For a capture with names_file. Idle threads wait for no file. */
static __always_inline void name_sleep(u32 scratch_slot, struct sleep sleep,
                                       struct task_struct* task, u64 inode) {
    blank_name(scratch_slot);
    if (sleep.state == BLOCKED || sleep.kind < SLEEP_INTERRUPTIBLE)
        name_file_of_sleep(scratch_slot, address_of(task), (u64)file_of_call(task), inode);
}

/* Kernel threads wait on others' behalf. */
static __always_inline bool is_slow_sleep(struct thread* thread, u64 slept) {
    return settings.wants_wall && thread->sleep.state == BLOCKED &&
           thread->sleep.syscall != SYSCALL_KERNEL_THREAD &&
           is_slow(slow_group(thread->sleep.syscall), slept);
}

__takes_pointers int keep_slow_sleep(struct thread* thread, u64 origin, u32 bytes, s64 offset) {
    if (!thread) return 0;
    struct ticket wait = {.series = {PART_ENDED, thread->sleep.syscall, BLOCKED, WALL_SLOW},
                          .started = thread->since,
                          .origin = origin,
                          .bytes = bytes};
    return keep_slow(slow_group(thread->sleep.syscall), &wait,
                     time_between(thread->since, thread->woken_at), offset, NULL);
}

/* Of the sleep that the thread has just come back from, while it is still in that call. */
static __always_inline void keep_if_slow(struct thread* thread, struct task_struct* task,
                                         u64 origin) {
    if (!is_slow_sleep(thread, time_between(thread->since, thread->woken_at))) return;
    struct syscall call = syscall_of(task);
    struct file* file = call.number == thread->sleep.syscall ? file_of_call(task) : NULL;
    u32 traits = file && holds_stored_data((u64)file) ? traits_of(&call) : 0;
    s64 offset = traits & CALL_HAS_OFFSET ? call.argument[3] : -1;
    if (traits & CALL_AT_POSITION) offset = BPF_CORE_READ(file, f_pos);
    keep_slow_sleep(thread, origin, traits & CALL_HAS_SIZE ? call.argument[2] : 0, offset);
}
