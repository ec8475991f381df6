include(arch/flags.cmake)

file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
file(MAKE_DIRECTORY ${IOLENS_GENERATED}/skeletons)

list(GET IOLENS_BPF_DIALECTS -1 plainest)

foreach(program ${programs})
  get_filename_component(source ${program} NAME_WE)
  configure_file(skeleton.h.in ${IOLENS_GENERATED}/skeletons/${source}.h @ONLY)
  foreach(dialect ${IOLENS_BPF_DIALECTS})
    set(name ${source}_${dialect})
    set(skeleton ${IOLENS_GENERATED}/skeletons/${name}.skel.h)
    # bpftool's linker drops the DWARF that clang needs -g for; the BTF stays.
    add_custom_command(OUTPUT ${skeleton}
      COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -std=gnu11 -O2 -g ${IOLENS_WARNINGS}
              -Wno-unused-parameter -fno-strict-aliasing ${IOLENS_BPF_ARCH}
              $<$<STREQUAL:${dialect},basic>:-DBASIC_BPF>
              -isystem ${PROJECT_SOURCE_DIR}/vmlinux/${CMAKE_SYSTEM_PROCESSOR}
              -c ${program} -o ${name}.debug.o
      COMMAND ${BPFTOOL} gen object ${name}.bpf.o ${name}.debug.o
      COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name} > ${skeleton}
      DEPENDS ${program} ${headers}
      COMMAND_EXPAND_LISTS)
    list(APPEND skeletons ${skeleton})
  endforeach()
endforeach()

add_custom_target(bpf_skeletons DEPENDS ${skeletons})
