#pragma once

enum { WORD = 8, PLT_STUB_BYTES = 16, IN_32_BIT_MODE = 0x10 };

/* Those who wait for an rwlock queue on a spinlock inside it, which is traced too. */
enum { RWLOCK_QUEUE_OFFSET = 4 };

enum { O_DIRECT = 0200000, SYS_FSYNC = 82, SYS_FDATASYNC = 83 };

enum { HAS_LINK_REGISTER = true };
#define PAGE_BYTES ((u64)limits.page_bytes)

/* BPF has no instruction for a barrier, but an exchange is a full one. */
static __always_inline void order_accesses(void) {
    u64 word = 0, value = 0;
    asm volatile("%0 = xchg_64(%1 + 0, %0)" : "+r"(value) : "r"(&word) : "memory");
}

static __always_inline bool is_kernel_address(u64 address) {
    return address >> 56 == 0xff;
}

/* The kernel's image and its modules are above the map of all memory, which slabs are in. */
static __always_inline bool is_static_address(u64 address) {
    return address >= 0xffff800000000000;
}

static __always_inline bool read_user_registers(struct task_struct* task, struct registers* out) {
    struct pt_regs* saved = (void*)bpf_task_pt_regs(task);
    *out = (struct registers){saved->pc, saved->sp, saved->regs[29], saved->regs[30]};
    return !(saved->pstate & IN_32_BIT_MODE);
}

static __always_inline struct syscall syscall_of(struct task_struct* task) {
    struct pt_regs* saved = (void*)bpf_task_pt_regs(task);
    return (struct syscall){
        saved->syscallno,
        {saved->orig_x0, saved->regs[1], saved->regs[2], saved->regs[3], saved->regs[4]},
        !(saved->pstate & IN_32_BIT_MODE)};
}

/* Of a task that is off its CPU. The stack grows downwards. */
static __always_inline u64 saved_stack_pointer(struct task_struct* task) {
    return task->thread.cpu_context.sp;
}

/* In the rt_sigframe at the top of a signal handler's stack. */
enum { INTERRUPTED_FP = 544, INTERRUPTED_LINK = 552, INTERRUPTED_SP = 560, INTERRUPTED_PC = 568 };
