# Debian builds LLVM without a profile. Kiln links it statically, so BOLT can lay its code out again
# by how a compile really runs. Each program is instrumented, trained and laid out.

foreach(tool llvm-bolt merge-fdata)
  find_program(KILN_${tool} ${tool} PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH)
  if(NOT KILN_${tool})
    message(FATAL_ERROR "Tuning needs ${tool}. Run deploy/install-packages, or set KILN_TUNE=OFF.")
  endif()
endforeach()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})
set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(run ${CMAKE_COMMAND} -E env LLVM_BIN=${LLVM_TOOLS_BINARY_DIR})
set(programs kiln-worker kiln-frontend)
list(TRANSFORM programs REPLACE "(.+)" "${work}/\\1.counting" OUTPUT_VARIABLE counting)
list(TRANSFORM programs REPLACE "(.+)" "${work}/\\1.fdata" OUTPUT_VARIABLE profiles)
list(TRANSFORM programs PREPEND ${bin}/ OUTPUT_VARIABLE tuned)

foreach(program ${programs})
  add_custom_command(OUTPUT ${work}/${program}.counting
    COMMAND ${run} ${here}/tune instrument $<TARGET_FILE:${program}> ${work}/${program}.counting
    DEPENDS ${program} tune
    COMMENT "Tuning, step 1 of 3: instrumenting ${program} (two minutes)" VERBATIM)
  add_custom_command(OUTPUT ${bin}/${program}
    COMMAND ${run} ${here}/tune lay-out $<TARGET_FILE:${program}> ${bin}/${program}
      ${work}/${program}.fdata
    DEPENDS ${program} tune ${work}/${program}.fdata
    COMMENT "Tuning, step 3 of 3: laying out ${program} (a minute)" VERBATIM)
endforeach()

file(GLOB samples CONFIGURE_DEPENDS samples/*)
add_custom_command(OUTPUT ${profiles}
  COMMAND ${run} ${here}/train ${bin} ${work}
  DEPENDS ${counting} ${samples} train
  COMMENT "Tuning, step 2 of 3: training on deploy/tuning/samples (two minutes)" VERBATIM)

add_custom_target(tuned ALL DEPENDS ${tuned})
add_dependencies(tuned kiln kiln-cc kilnd)
install(PROGRAMS ${tuned} TYPE BIN)
