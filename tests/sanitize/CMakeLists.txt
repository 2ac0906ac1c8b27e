# Adds KILN_SANITIZE's sanitizer to every target of Kiln's own source. See `run`.

# Not instrumented, since the sanitizer calls it.
add_library(sanitizer_hooks OBJECT hooks.cc)
target_compile_definitions(sanitizer_hooks PRIVATE KILN_REPORTS="${PROJECT_BINARY_DIR}/reports")

add_executable(planted_faults planted_faults.cc)
target_link_libraries(planted_faults PRIVATE kiln_options)

if(NOT KILN_SANITIZE)
  return()
endif()

set(address_flags -fsanitize=address,undefined -fno-sanitize-recover=all)
# With that macro, Protobuf's maps have more members than Debian's library was built with.
set(thread_flags -fsanitize=thread -U__SANITIZE_THREAD__)
if(NOT DEFINED ${KILN_SANITIZE}_flags)
  message(FATAL_ERROR "KILN_SANITIZE must be address or thread, not ${KILN_SANITIZE}")
endif()

target_compile_options(kiln_options INTERFACE
  ${${KILN_SANITIZE}_flags} -O1 -gline-tables-only -fno-omit-frame-pointer)
target_link_options(kiln_options INTERFACE ${${KILN_SANITIZE}_flags}
  $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,kiln-worker>:-Wl,--wrap=__asan_handle_no_return>)
target_link_libraries(kiln_options INTERFACE sanitizer_hooks $<TARGET_OBJECTS:sanitizer_hooks>)
