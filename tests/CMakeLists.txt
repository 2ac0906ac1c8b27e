# tests/run runs these through pytest, with everything else.
find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Each program's cases are those of tests/unit that link its libraries.
add_executable(daemon_tests
  unit/common/common_test.cc unit/common/frames_test.cc
  unit/daemon/cache/cache_test.cc unit/daemon/cache/units_test.cc
  unit/daemon/dispatch/dispatcher_test.cc unit/daemon/dispatch/single_flight_test.cc
  unit/daemon/dispatch/unit_executor_test.cc unit/daemon/dispatch/unit_settings_test.cc
  unit/daemon/queue/queue_test.cc unit/job/job_test.cc)
target_precompile_headers(daemon_tests PRIVATE <gmock/gmock.h> <kiln/v1/service.pb.h> <future>)
target_link_libraries(daemon_tests PRIVATE kiln_dispatch GTest::gmock_main)

add_executable(worker_tests
  unit/worker/incremental/ir_codec/ir_codec_test.cc unit/worker/incremental/join/join_test.cc)
target_link_libraries(worker_tests PRIVATE kiln_ir_codec kiln_join GTest::gmock_main)

add_executable(round_trip incremental/round_trip.cc)
target_link_libraries(round_trip PRIVATE kiln_ir_codec kiln_targets kiln_options)

add_executable(client_tests unit/client/client_test.cc)
target_link_libraries(client_tests PRIVATE kiln_support GTest::gmock_main)

add_executable(library_calls bench/library_calls.cc)
target_link_libraries(library_calls PRIVATE kiln_support)

add_executable(load_clients farm/load_clients.cc)
target_link_libraries(load_clients PRIVATE kiln_support)

add_executable(unit_lookups bench/unit_lookups.cc)
target_link_libraries(unit_lookups PRIVATE kiln_cache)

# Built here too, so that the compiler's warnings and clang-tidy cover it.
add_executable(compile_file ${PROJECT_SOURCE_DIR}/client/examples/compile_file.cc)
target_link_libraries(compile_file PRIVATE Kiln::client kiln_options)

if(NOT KILN_SANITIZE)
  # The fuzzers bring their own sanitizers.
  add_subdirectory(fuzz)
  # So that clang-tidy knows these files.
  add_subdirectory(sanitize EXCLUDE_FROM_ALL)
endif()
