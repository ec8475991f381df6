include(arch/flags.cmake)

file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
file(MAKE_DIRECTORY ${IOLENS_GENERATED}/skeletons)

foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  set(skeleton ${IOLENS_GENERATED}/skeletons/${name}.skel.h)
  configure_file(skeleton.h.in ${IOLENS_GENERATED}/skeletons/${name}.h @ONLY)
  # bpftool's linker drops the DWARF that clang needs -g for; the BTF stays.
  add_custom_command(OUTPUT ${skeleton}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -std=gnu11 -O2 -g ${IOLENS_WARNINGS}
            -Wno-unused-parameter -fno-strict-aliasing ${IOLENS_BPF_ARCH}
            -isystem ${PROJECT_SOURCE_DIR}/vmlinux/${CMAKE_SYSTEM_PROCESSOR}
            -c ${program} -o ${name}.debug.o
    COMMAND ${BPFTOOL} gen object ${name}.bpf.o ${name}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${skeleton}
    DEPENDS ${program} ${headers}
    COMMAND_EXPAND_LISTS)
  list(APPEND skeletons ${skeleton})
endforeach()

add_custom_target(bpf_skeletons DEPENDS ${skeletons})
