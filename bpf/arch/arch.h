/* All that the BPF programs know of the processor. lib/arch has the rest. */
#pragma once

#include "../source.h"

struct registers {
    u64 pc;
    u64 sp;
    u64 fp;
    u64 link; /* where there is one */
};

/* As the task last entered the kernel. False for 32-bit code, whose frames are not followed. */
static __always_inline bool read_user_registers(struct task_struct* task, struct registers* out);

struct syscall {
    u64 number; /* -1 if the task entered the kernel by a fault or an interrupt */
    u64 argument[5];
    bool native; /* 32-bit code has other numbers */
};

#if defined(__TARGET_ARCH_x86)
#include "x86_64.h"
#elif defined(__TARGET_ARCH_arm64)
#include "aarch64.h"
#else
#error "bpf/arch and lib/arch have nothing for this processor"
#endif
