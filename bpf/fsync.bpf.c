/*
 * Whole calls of fsync and fdatasync. Function hooks see them on any file system. Without those it
 * takes each one's own tracepoints, which also fire for O_SYNC, msync and workers, and of which
 * some mark only the start.
 */
#include "operation.h"
#include "slowest.h"

/* Programs can interrupt each other, so each has its own scratch slot. */
enum { AT_FSYNC_END, AT_FDATASYNC_END, AT_START_ALONE };

static __always_inline enum sync_op current_sync(void) {
    struct task_struct* task = current_task();
    if (!runs_user_code(task)) return NO_SYNC;
    struct syscall call = syscall_of(task);
    if (!call.native) return NO_SYNC;
    return call.number == SYS_FSYNC ? SYNC_ALL : call.number == SYS_FDATASYNC ? SYNC_DATA : NO_SYNC;
}

static __always_inline struct file* synced_file(void) {
    return open_file(syscall_of(current_task()).argument[0]);
}

/* A mount has another name under each root. */
static __always_inline u64 mount_as_seen(struct file* file) {
    struct mount* mount = mount_of((u64)BPF_CORE_READ(file, f_path.mnt));
    return (u64)low_half(OF_TASK(current_task(), fs, root.dentry)) << 32 |
           (u32)BPF_CORE_READ(mount, mnt_id);
}

static __always_inline int begin(void) {
    struct ticket call = {.series.op = current_sync()};
    if (call.series.op == NO_SYNC || control.resting)
        cancel_ticket(current_task(), 0);
    else
        start_operation(current_task(), 0, &call);
    return 0;
}

static __always_inline int end(void* ctx, int result, u32 scratch_slot) {
    struct ticket call = {};
    if (!redeem_ticket(current_task(), 0, &call)) return 0;
    u64 time = time_between(call.started, bpf_ktime_get_ns());
    struct file* file = synced_file();
    call.series.subject = mount_as_seen(file);
    call.failed = result < 0;
    call.weight = spend_budget(hash_series(&call.series), size_of_wait(time));
    u32 group = slow_group(call.series.subject + recorded_tree());
    bool slow = is_slow(group, time);
    if (call.weight || slow) call.origin = capture_with_file(ctx, scratch_slot, file);
    finish_operation(&call, time, NULL);
    call.series.table = SYNC_SLOW;
    return slow ? keep_slow(group, &call, time, -1, NULL) : 0;
}

SEC("fentry")
int on_fsync(void* ctx) {
    return begin();
}

SEC("fexit")
int BPF_PROG(on_fsync_return, struct pt_regs* registers, long result) {
    end(ctx, result, AT_FSYNC_END);
    return 0;
}

SEC("fentry")
int on_fdatasync(void* ctx) {
    return begin();
}

SEC("fexit")
int BPF_PROG(on_fdatasync_return, struct pt_regs* registers, long result) {
    end(ctx, result, AT_FDATASYNC_END);
    return 0;
}

SEC("raw_tp")
int on_start(void* ctx) {
    return begin();
}

SEC("raw_tp")
int BPF_PROG(on_end, void* file, int result) {
    return end(ctx, result, AT_FSYNC_END);
}

SEC("raw_tp")
int on_start_alone(void* ctx) {
    struct ticket call = {.series = {.detail = SEEN_TO_START, .op = current_sync()}};
    if (call.series.op == NO_SYNC || control.resting) return 0;
    struct file* file = synced_file();
    call.series.subject = mount_as_seen(file);
    struct meter* meter = find_meter(&call.series, NULL);
    if (meter) meter_amount(meter, (struct measure){.count = 1});
    call.weight = spend_budget(hash_series(&call.series), 1);
    if (!call.weight) return 0;
    call.origin = capture_with_file(ctx, AT_START_ALONE, file);
    return add_amount(&call, 1, 0);
}
