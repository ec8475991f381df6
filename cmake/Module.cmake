find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

set(IOLENS_WARNINGS -Wall -Wextra $<$<BOOL:${IOLENS_WERROR}>:-Werror>)

include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${IOLENS_GENERATED})
add_compile_definitions(IOLENS_VERSION="${PROJECT_VERSION}")
# Designated initialisers leave out the fields that have defaults, on purpose.
add_compile_options(${IOLENS_WARNINGS} -Wno-missing-field-initializers -fno-omit-frame-pointer
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
add_link_options(LINKER:--as-needed)
link_libraries(absl::statusor absl::flat_hash_map absl::flat_hash_set absl::time absl::strings
  absl::cleanup fmt::fmt spdlog::spdlog Threads::Threads)

# The sources of a target share most of their templates, so compiling them as one takes a third of the
# time. Names in anonymous namespaces must therefore differ within a directory.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Parsing these once halves the time of a build and of clang-tidy.
file(CONFIGURE OUTPUT ${IOLENS_GENERATED}/empty.cpp CONTENT "")
add_library(common_headers OBJECT ${IOLENS_GENERATED}/empty.cpp)
set(IOLENS_COMMON_HEADERS
  <algorithm> <condition_variable> <filesystem> <functional> <map> <memory> <mutex> <optional>
  <ranges> <set> <span> <string> <thread> <vector>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
  <absl/time/time.h> <fmt/format.h> <fmt/ranges.h> <spdlog/spdlog.h>)
target_precompile_headers(common_headers PRIVATE ${IOLENS_COMMON_HEADERS})

# iolens_module(NAME DIRECTORY [DEPENDENCY...]): one library of all the sources in a directory.
function(iolens_module name directory)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  target_precompile_headers(${name} REUSE_FROM common_headers)
endfunction()

# iolens_generated(PROGRAM KIND PATH): what `PROGRAM --print KIND` writes, in the build directory.
function(iolens_generated program kind path)
    cmake_path(GET path PARENT_PATH directory)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
    add_custom_command(TARGET ${program} POST_BUILD COMMAND ${program} --print ${kind} > ${PROJECT_BINARY_DIR}/${path})
endfunction()
