/* All that the BPF programs know of the processor. lib/arch has the rest. */
#pragma once

#ifdef __TARGET_ARCH_x86
#include "x86_64.h"
#else
#error "bpf/arch and lib/arch have nothing for this processor"
#endif
