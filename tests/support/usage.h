// What a process costs, as the kernel has it.
#pragma once

#include <sys/types.h>

namespace iolens::test {

double cpu_ns(pid_t pid);
/// Of its BPF programs, while they were being timed.
double bpf_run_ns(pid_t pid);
/// Without the BPF arrays that it maps.
double resident_bytes(pid_t pid);
double descriptors(pid_t pid);

/// Of every BPF map on the machine: a map of maps holds some that no process has open.
double all_map_bytes();

}  // namespace iolens::test
