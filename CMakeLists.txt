cmake_minimum_required(VERSION 3.25)
project(iolens VERSION 0.1.0 LANGUAGES CXX)

option(IOLENS_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(IOLENS_GENERATED ${PROJECT_BINARY_DIR}/generated)

include(cmake/Dependencies.cmake)
include(cmake/Module.cmake)

add_subdirectory(proto)
add_subdirectory(bpf)
add_subdirectory(lib)
add_subdirectory(daemon)
add_subdirectory(cli)
add_subdirectory(deploy)

# The programs build without the test libraries; scripts/test installs them.
find_package(GTest CONFIG QUIET)
find_package(rapidcheck QUIET)
if(GTest_FOUND AND rapidcheck_FOUND)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
