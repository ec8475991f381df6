#pragma once

enum { WORD = 8, PLT_STUB_BYTES = 16, USER_CODE_SEGMENT_64 = 0x33 };

/* Those who wait for an rwlock queue on a spinlock inside it, which is traced too. */
enum { RWLOCK_QUEUE_OFFSET = 4 };

enum { O_DIRECT = 040000, SYS_FSYNC = 74, SYS_FDATASYNC = 75 };

enum { HAS_LINK_REGISTER = false, PAGE_BYTES = 4096 };

/* Keeps loads in their order, and stores in theirs, as this processor does by itself. */
static __always_inline void order_accesses(void) {
    barrier();
}

static __always_inline bool is_kernel_address(u64 address) {
    return address >> 56 == 0xff;
}

/* The kernel's image and its modules are in the last 2 GiB. */
static __always_inline bool is_static_address(u64 address) {
    return address >= 0xffffffff80000000;
}

struct task_struct___sanitized {
    unsigned int kasan_depth;
} __attribute__((preserve_access_index));

/* They are at the top of the kernel stack. */
static __always_inline struct pt_regs* find_saved_registers(struct task_struct* task) {
    enum { STACK_BYTES = 16 << 10 };
    bool doubled = bpf_core_field_exists(struct task_struct___sanitized, kasan_depth);
    return BPF_CORE_READ(task, stack) + (STACK_BYTES << doubled) -
           bpf_core_type_size(struct pt_regs);
}

/* From Linux 5.15. */
static __always_inline bool has_helper_for_registers(void) {
    return TASK_ACCESS == TYPED &&
           bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs);
}

static __always_inline bool copy_registers(struct pt_regs* saved, enum access access,
                                           struct registers* out) {
    *out = (struct registers){READ(access, saved, ip), READ(access, saved, sp),
                              READ(access, saved, bp), 0};
    return (u16)READ(access, saved, cs) == USER_CODE_SEGMENT_64;
}

static __always_inline bool read_user_registers(struct task_struct* task, struct registers* out) {
    return has_helper_for_registers() ? copy_registers((void*)bpf_task_pt_regs(task), TYPED, out)
                                      : copy_registers(find_saved_registers(task), PROBED, out);
}

static __always_inline struct syscall copy_syscall(struct pt_regs* saved, enum access access) {
    return (struct syscall){
        READ(access, saved, orig_ax),
        {READ(access, saved, di), READ(access, saved, si), READ(access, saved, dx),
         READ(access, saved, r10), READ(access, saved, r8)},
        (u16)READ(access, saved, cs) == USER_CODE_SEGMENT_64};
}

static __always_inline struct syscall syscall_of(struct task_struct* task) {
    return has_helper_for_registers() ? copy_syscall((void*)bpf_task_pt_regs(task), TYPED)
                                      : copy_syscall(find_saved_registers(task), PROBED);
}

/* Of a task that is off its CPU. The stack grows downwards. */
static __always_inline u64 saved_stack_pointer(struct task_struct* task) {
    return task->thread.sp;
}

/* In the ucontext_t at the top of a signal handler's stack. */
enum { INTERRUPTED_FP = 120, INTERRUPTED_SP = 160, INTERRUPTED_PC = 168, INTERRUPTED_LINK = 0 };
