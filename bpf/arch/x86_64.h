#pragma once

#include "../source.h"

enum { WORD = 8, PLT_STUB_BYTES = 16, USER_CODE_SEGMENT_64 = 0x33 };

/* Those who wait for an rwlock queue on a spinlock inside it, which is traced too. */
enum { RWLOCK_QUEUE_OFFSET = 4 };

enum { PAGE_BYTES = 4096, O_DIRECT = 040000, SYS_FSYNC = 74, SYS_FDATASYNC = 75 };

struct registers {
    u64 pc;
    u64 sp;
    u64 fp;
};

static __always_inline bool is_kernel_address(u64 address) {
    return address >> 56 == 0xff;
}

/* The kernel's image and its modules are in the last 2 GiB. */
static __always_inline bool is_static_address(u64 address) {
    return address >= 0xffffffff80000000;
}

/* As the task last entered the kernel. False for 32-bit code, whose frames are not followed. */
static __always_inline bool read_user_registers(struct task_struct* task, struct registers* out) {
    struct pt_regs* saved = (void*)bpf_task_pt_regs(task);
    *out = (struct registers){saved->ip, saved->sp, saved->bp};
    return (u16)saved->cs == USER_CODE_SEGMENT_64;
}

struct syscall {
    u64 number; /* -1 if the task entered the kernel by a fault or an interrupt */
    u64 argument[5];
    bool native; /* 32-bit code has other numbers */
};

static __always_inline struct syscall syscall_of(struct task_struct* task) {
    struct pt_regs* saved = (void*)bpf_task_pt_regs(task);
    return (struct syscall){saved->orig_ax,
                            {saved->di, saved->si, saved->dx, saved->r10, saved->r8},
                            (u16)saved->cs == USER_CODE_SEGMENT_64};
}

/* Of a task that is off its CPU. The stack grows downwards. */
static __always_inline u64 saved_stack_pointer(struct task_struct* task) {
    return task->thread.sp;
}

/* In the ucontext_t at the top of a signal handler's stack. */
enum { INTERRUPTED_FP = 120, INTERRUPTED_SP = 160, INTERRUPTED_PC = 168 };
