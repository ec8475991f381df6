/* io_uring file I/O, from submission to the posting of its completion. */
#define SCRATCH_SLOTS 1

#include "operation.h"

/* Linux 6.15; opcodes never change. */
enum { OP_READV_FIXED = 60, OP_WRITEV_FIXED = 61 };

/* The low bits of a request's flags are those of its SQE. */
enum { SQE_FIXED_FILE = 1 << 0, SQE_SKIP_SUCCESS = 1 << 6 };

static __always_inline enum file_op file_op(u32 opcode) {
    switch (opcode) {
        case IORING_OP_READ:
        case IORING_OP_READV:
        case IORING_OP_READ_FIXED:
        case OP_READV_FIXED:
            return FILE_READ;
        case IORING_OP_WRITE:
        case IORING_OP_WRITEV:
        case IORING_OP_WRITE_FIXED:
        case OP_WRITEV_FIXED:
            return FILE_WRITE;
        case IORING_OP_FSYNC:
        case IORING_OP_SYNC_FILE_RANGE:
            return FILE_FSYNC;
        case IORING_OP_FALLOCATE:
            return FILE_FALLOCATE;
        default:
            return FILE_OPS;
    }
}

/* A read of a socket or pipe can wait for hours, and says nothing about storage. */
static __always_inline bool is_storage(struct file* file) {
    u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
    return type == S_IFREG || type == S_IFBLK || type == S_IFDIR;
}

static __always_inline int submit(void* ctx, struct io_kiocb* request) {
    struct ticket ticket = {.series.op = file_op(request->opcode)};
    if (ticket.series.op == FILE_OPS) return 0;
    /* A registered file is not looked up yet, so it is judged at completion. */
    u32 flags = BPF_CORE_READ_BITFIELD(request, flags);
    if (control.resting || (!(flags & SQE_FIXED_FILE) && !is_storage(open_file(request->cqe.fd)))) {
        cancel_ticket(request, 0);
        return 0;
    }
    if (flags & SQE_SKIP_SUCCESS) {
        cancel_ticket(request, 0);
        note_loss(0, LOSS_UNTRACKED);
        return 0;
    }
    ticket.mark = flags & SQE_FIXED_FILE;
    ticket.weight = spend_budget(hash_series(&ticket.series), 1);
    if (ticket.weight)
        ticket.origin = capture_with_file(
            ctx, 0,
            ticket.mark ? registered_file(BPF_CORE_READ(request, ctx), request->cqe.fd)
                        : open_file(request->cqe.fd));
    start_operation(request, 0, &ticket);
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_submit_req, struct io_kiocb* request) {
    return submit(ctx, request);
}

/* Its name before Linux 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int BPF_PROG(on_submit_sqe, struct io_kiocb* request) {
    return submit(ctx, request);
}

SEC("tp_btf/io_uring_queue_async_work")
int BPF_PROG(on_punt, struct io_kiocb* request) {
    struct ticket* ticket = find_ticket(request, 0);
    if (ticket) ticket->series.detail = true;
    return 0;
}

SEC("raw_tp/io_uring_complete")
int BPF_PROG(on_complete, void* ring, struct io_kiocb* request) {
    struct ticket ticket = {};
    if (!redeem_ticket(request, 0, &ticket)) return 0;
    bool left_behind = file_op(BPF_CORE_READ(request, opcode)) != ticket.series.op;
    if (left_behind || (ticket.mark && !is_storage(BPF_CORE_READ(request, file)))) return 0;
    set_result(&ticket, BPF_CORE_READ(request, cqe.res));
    finish_operation(&ticket, time_between(ticket.started, bpf_ktime_get_ns()), NULL);
    return 0;
}

/* A completion that finds its ring full is not traced, and this does not say whose it is. */
SEC("raw_tp/io_uring_cqe_overflow")
int on_overflow(void* ctx) {
    note_loss(0, LOSS_UNTRACKED);
    return 0;
}
