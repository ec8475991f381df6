set(IOLENS_BPF_ARCH_x86_64 x86)
set(IOLENS_BPF_ARCH_aarch64 arm64)
set(IOLENS_BPF_ARCH -D__TARGET_ARCH_${IOLENS_BPF_ARCH_${CMAKE_SYSTEM_PROCESSOR}})

# See dialect.h. The basic one has no barriers, and so needs x86's ordering.
set(IOLENS_BPF_DIALECTS full)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND IOLENS_BPF_DIALECTS basic)
endif()
