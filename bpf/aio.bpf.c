/* Linux native AIO, from submission to completion. It has no tracepoints. */
#define SCRATCH_SLOTS (FILE_FSYNC + 1)

#include "operation.h"

/* A submission that fails leaves its ticket, for the next one at that address to replace. */
static __always_inline int submit(void* ctx, const void* request, struct file** file,
                                  enum file_op op) {
    if (control.resting) {
        cancel_ticket(request, 0);
        return 0;
    }
    struct ticket ticket = {.series.op = op};
    ticket.weight = spend_budget(hash_series(&ticket.series), 1);
    if (ticket.weight) ticket.origin = capture_with_file(ctx, op, pointer_at(file, 0));
    start_operation(request, 0, &ticket);
    return 0;
}

SEC("fentry/aio_read")
int BPF_PROG(on_read, struct kiocb* request) {
    return submit(ctx, request, &request->ki_filp, FILE_READ);
}

SEC("fentry/aio_write")
int BPF_PROG(on_write, struct kiocb* request) {
    return submit(ctx, request, &request->ki_filp, FILE_WRITE);
}

SEC("fentry/aio_complete_rw")
int BPF_PROG(on_complete, struct kiocb* request, long result) {
    struct ticket ticket = {};
    if (!redeem_ticket(request, 0, &ticket)) return 0;
    set_result(&ticket, result);
    finish_operation(&ticket, time_between(ticket.started, bpf_ktime_get_ns()), NULL);
    return 0;
}

SEC("fentry/aio_fsync")
int BPF_PROG(on_fsync, struct fsync_iocb* request) {
    return submit(ctx, &request->work, &request->file, FILE_FSYNC);
}

/* The request is freed before the work returns, so the worker takes its ticket over. */
SEC("fentry/aio_fsync_work")
int BPF_PROG(on_fsync_work, struct work_struct* work) {
    struct ticket ticket = {};
    if (redeem_ticket(work, 0, &ticket) && !issue_ticket(current_task(), 0, &ticket))
        note_loss(0, LOSS_UNTRACKED);
    return 0;
}

SEC("fexit/aio_fsync_work")
int BPF_PROG(on_fsync_done) {
    struct ticket ticket = {};
    if (redeem_ticket(current_task(), 0, &ticket))
        finish_operation(&ticket, time_between(ticket.started, bpf_ktime_get_ns()), NULL);
    return 0;
}
