iolens_module(kernel kernel base PkgConfig::libbpf pfm)
iolens_module(symbols symbols kernel query elf)
iolens_module(collect collect symbols)
add_dependencies(collect bpf_skeletons)

find_file(SYSCALL_HEADER asm/unistd_64.h REQUIRED)
file(STRINGS ${SYSCALL_HEADER} syscalls REGEX "^#define __NR_")
list(TRANSFORM syscalls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "{\\2, \"\\1\"},\n")
string(JOIN "" syscalls ${syscalls})
file(CONFIGURE OUTPUT ${IOLENS_GENERATED}/syscall_names.inc CONTENT "${syscalls}")

iolens_module(store store query PkgConfig::sqlite)
iolens_module(alert alert store alerts diagnose)
iolens_module(export export alert fleet formats PkgConfig::prometheus)
iolens_module(config config collect export manual tomlplusplus::tomlplusplus)
iolens_module(rpc rpc config proto_service)

add_executable(iolensd main.cpp daemon.cpp)
target_link_libraries(iolensd PRIVATE rpc PkgConfig::systemd)
target_precompile_headers(iolensd REUSE_FROM common_headers)
# Reflection registers itself from a static initialiser, which --as-needed would drop.
target_link_options(iolensd PRIVATE LINKER:--no-as-needed,-lgrpc++_reflection,--as-needed)
iolens_generated(iolensd man share/man/man8/iolensd.8)
