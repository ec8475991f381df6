include(GoogleTest)

# Running the real programs and workloads; bench/ uses it too.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(harness STATIC ${sources})
target_link_libraries(harness PUBLIC profile nlohmann_json::nlohmann_json GTest::gmock)
target_compile_definitions(harness PUBLIC
  BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(harness PRIVATE -O0)
target_precompile_headers(harness PRIVATE ${IOLENS_COMMON_HEADERS} <gmock/gmock.h> <nlohmann/json.hpp>)

function(iolens_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE harness GTest::gtest_main ${ARGN})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_precompile_headers(${name}_tests REUSE_FROM harness)
endfunction()

file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
foreach(source ${workloads})
  get_filename_component(name ${source} NAME_WE)
  add_executable(workload_${name} ${source})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(workload_${name} PRIVATE -fno-optimize-sibling-calls)
endforeach()

foreach(name workload_engine workload_detours)
    target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
    target_link_options(${name} PRIVATE LINKER:--build-id)
endforeach()

iolens_tests(unit tui config engine facts export rapidcheck bcc)
add_dependencies(unit_tests workload_engine)
iolens_tests(live store fleet)
iolens_tests(guest)

foreach(name readers elf)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_precompile_headers(fuzz_${name} REUSE_FROM common_headers)
endforeach()
target_link_libraries(fuzz_readers PRIVATE formats diagnose)
target_link_libraries(fuzz_elf PRIVATE elf)

gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)

# These count or time what the whole machine does, or need all its CPUs. The others run side by side.
string(JOIN : alone Platform.* Cpu.* Futex.* Lock.* LockHolder.* OffCpu.* Tracepoint.* Unwind.* Uring.* ExplainOn.* HostAlerts.*
  HostBlock.* HostCpu.* HostExplain.* HostGovernor.* HostHookCap.* HostLock.* HostPerfReport.*
  HostPressure.* HostUnwind.* Files.Each* Stages.* Wall.States* Wall.Waits* WallOnDisk.Each* HostWall.Short* HostDatabase.Rocks* HostSlow.* HostPage.AnIncident* HostStalls.* HostStarvedDevice.* HostWatch.* HostBounds.Watchers* HostTerminal.Top*)
# These take too long for every change, so scripts/matrix runs them.
string(JOIN : long HostHookCap.* HostUnwind.Fio* HostPressure.AFork* HostPressure.AHundred* HostPressure.Stopped*
  HostBounds.Watchers* ExplainOn.Xfs ExplainOn.Btrfs HostAlerts.AShared* HostHistory.Fifty* HostFleet.TwoShards*
  HostFleet.EachFault* HostWalkthrough.*)
gtest_discover_tests(live_tests DISCOVERY_MODE PRE_TEST TEST_FILTER ${alone}-${long}
  PROPERTIES LABELS live TIMEOUT 300 RUN_SERIAL ON)
gtest_discover_tests(live_tests DISCOVERY_MODE PRE_TEST TEST_FILTER -${alone}:${long}
  PROPERTIES LABELS live TIMEOUT 300)
gtest_discover_tests(live_tests DISCOVERY_MODE PRE_TEST TEST_FILTER ${long}
  PROPERTIES LABELS long TIMEOUT 300 RUN_SERIAL ON)

# Between them, these load every program and check each source against an independent truth. The matrix
# runs the rest, but for suites named Host*, which need this machine's speed or tools or do not depend
# on the kernel.
string(JOIN : core Daemon.* Cpu.* Block.CountsEveryRead* Stages.EachDelay* StackedDevices.ADelay*
  AsyncIo.* Uring.* OffCpu.TimesASleep* Futex.* Lock.* Locks.* Tracepoint.* Functions.*
  Wall.States* Files.Fsyncs*/ext4 Files.Refaults*/ext4)
function(iolens_guest_test name label kernel filter)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/guest ${kernel} sh -ec
    "$<TARGET_FILE:live_tests> --gtest_filter=${filter} && $<TARGET_FILE:guest_tests> --gtest_filter=${filter} ${ARGN}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 3600)
endfunction()
foreach(kernel 6.1 6.12)
  iolens_guest_test(guest-${kernel} guest ${kernel} ${core})
  # Lockdown cannot be undone, so it comes last.
  iolens_guest_test(matrix-${kernel} matrix ${kernel} -Host*:Lockdown.*:${core}
    "&& $<TARGET_FILE:guest_tests> --gtest_filter=Lockdown.*")
endforeach()
iolens_guest_test(guest-5.10 guest 5.10 Platform.*/best)
string(JOIN : oldest Block.CountsEveryRead* Block.CountsWrites* Stages.EachDelay* StackedDevices.ADelay* AsyncIo.*
  OffCpu.TimesASleep* Futex.* LockHolder.* Locks.* Functions.* Wall.States* Wall.Waits* Stuck.AHung* DeviceNames.* Files.Fsyncs*/ext4 Files.Refaults*/ext4 FilePaths.*)
iolens_guest_test(matrix-5.10 matrix 5.10 ${oldest})
