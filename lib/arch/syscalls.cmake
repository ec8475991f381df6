# The names of the system calls, from the kernel's headers.
find_file(SYSCALL_HEADER asm/unistd_64.h REQUIRED)
file(STRINGS ${SYSCALL_HEADER} syscalls REGEX "^#define __NR_")
list(TRANSFORM syscalls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "{\\2, \"\\1\"},\n")
string(JOIN "" syscalls ${syscalls})
file(CONFIGURE OUTPUT ${IOLENS_GENERATED}/syscall_names.inc CONTENT "${syscalls}")
