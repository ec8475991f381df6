# The names of the system calls, from the kernel's headers.
set(target ${CMAKE_CXX_COMPILER_TARGET})
set(sysroot ${CMAKE_SYSROOT})
list(TRANSFORM target PREPEND --target=)
list(TRANSFORM sysroot PREPEND --sysroot=)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${target} ${sysroot} -E -dM -include asm/unistd.h -xc /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" syscalls "${macros}")
list(FILTER syscalls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM syscalls REPLACE "#define __NR_(.+)" "{__NR_\\1, \"\\1\"},\n")
string(JOIN "" syscalls ${syscalls})
file(CONFIGURE OUTPUT ${IOLENS_GENERATED}/syscall_names.inc CONTENT "${syscalls}")
