#pragma once

#include <cstdint>

namespace iolens {

/// The inode of this process's PID namespace, or 0 if that is the host's.
uint32_t own_pid_namespace();

/// Whether /proc lists the host's processes, under the numbers that BPF programs see.
bool proc_is_the_hosts();

}  // namespace iolens
