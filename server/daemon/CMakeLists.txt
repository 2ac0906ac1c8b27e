# Each folder uses only those before it.
foreach(folder remote cache queue pool telemetry access dispatch rpc config)
  add_subdirectory(${folder})
endforeach()

add_executable(kilnd daemon.cc main.cc)
target_link_libraries(kilnd PRIVATE kiln_config kiln_rpc -l:libgrpc++_reflection.a)
kiln_program(kilnd SHARED_RUNTIME)
# The worker has one thread, so a daemon under ThreadSanitizer borrows the ordinary one.
if(NOT KILN_SANITIZE STREQUAL thread)
  add_dependencies(kilnd kiln-worker)
endif()
